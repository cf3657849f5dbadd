collector_inc = include_directories('.')
collector_deps = [pprof_dep, protobuf_c_dep, core_dep, jansson_dep, zlib_dep, curl_dep, threads_dep]

# Everything but the command line, so that unit tests can link it.
collector_sources = []

subdir('support')
subdir('select')
subdir('files')
subdir('store')
subdir('control')
subdir('kafka')
subdir('query')
subdir('render')
subdir('catalog')
subdir('http')
subdir('web')
collector_sources += web_sources

collector_lib = static_library(
  'jvmpulse-collector',
  collector_sources,
  include_directories: [collector_inc, include_directories('web')],
  dependencies: collector_deps,
)

collector_dep = declare_dependency(
  link_with: collector_lib,
  include_directories: collector_inc,
  dependencies: collector_deps,
)

attach_sources = files(
  'cli/agent_path.c',
  'cli/attach.c',
  'cli/attach/exchange.c',
  'cli/attach/files.c',
  'cli/attach/hotspot.c',
  'cli/attach/patience.c',
  'cli/attach/target.c',
)

control_sources = files('cli/control_call.c', 'cli/probe.c', 'cli/runs.c')
run_sources = files('cli/run.c', 'cli/run/child.c', 'cli/run/recording.c', 'cli/run/results.c')

jvmpulse = executable(
  'jvmpulse',
  attach_sources,
  control_sources,
  run_sources,
  files('cli/import.c'),
  files('cli/help.c', 'cli/main.c', 'cli/query_command.c', 'cli/remote.c'),
  files('cli/serve.c', 'cli/serve_flags.c'),
  dependencies: collector_dep,
  install: true,
)
