fs = import('fs')

java_home = get_option('jdk')
if java_home == ''
  javac_path = run_command('readlink', '-f', find_program('javac').full_path(), check: true)
  java_home = fs.parent(fs.parent(javac_path.stdout().strip()))
endif
javac = find_program(java_home / 'bin/javac')

agent_inc = include_directories('.')
jni_dep = declare_dependency(
  compile_args: ['-isystem' + java_home / 'include', '-isystem' + java_home / 'include/linux'],
)

agent_core_dep = core_dep
if get_option('agent_sysroot') != ''
  subdir('sysroot')
endif

agent_sources = []
agent_deps = [
  agent_core_dep,
  jni_dep,
  threads_dep,
  dl_dep,
  dependency('jansson', static: true),
  dependency('libprotobuf-c', static: true),
  dependency('zlib', static: true),
  curl_dep.partial_dependency(compile_args: true), # Loaded with dlopen.
]

subdir('support')
subdir('settings')
subdir('arch')
subdir('jvm')
subdir('hotspot')
subdir('stacks')
subdir('sampling')
subdir('calls')
subdir('bytecode')
subdir('hooks')
subdir('integrations')
subdir('profilers')
subdir('ship')
subdir('runtime')

# All but the entry points, so that tests/walker can give it others.
agent_parts = static_library(
  'jvmpulse-agent',
  agent_sources,
  include_directories: agent_inc,
  dependencies: [agent_deps, otlp_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

agent_lib = shared_library(
  'jvmpulse',
  'agent.c',
  objects: agent_parts.extract_all_objects(recursive: false), # An archive would export nothing.
  include_directories: agent_inc,
  dependencies: agent_deps,
  gnu_symbol_visibility: 'hidden',
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,--exclude-libs,ALL',
    '-Wl,--wrap=localeconv', # See support/c_locale.c.
    '-Wl,-z,nodelete', # Signal handlers and threads outlive Agent_OnUnload.
    '-Wl,-z,now', # A handler must not enter the dynamic linker.
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: 'lib/jvmpulse',
)
