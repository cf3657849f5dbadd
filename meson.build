project(
  'jvmpulse',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHASH_NONFATAL_OOM=1',
  '-DJP_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wformat=2',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  '-Wno-unused-parameter', # Callbacks have the signatures that their libraries give them.
  language: 'c',
)

threads_dep = dependency('threads')
m_dep = cc.find_library('m')
dl_dep = cc.find_library('dl')
jansson_dep = dependency('jansson')
zlib_dep = dependency('zlib')
curl_dep = dependency('libcurl')

# Turns a custom target's NAME.proto into NAME.pb-c.c and NAME.pb-c.h.
protoc_command = [
  find_program('protoc-c', 'protoc'),
  '--proto_path', '@CURRENT_SOURCE_DIR@',
  '--c_out', '@OUTDIR@',
  '@PLAINNAME@',
]

subdir('core')
subdir('core/formats/pprof')
subdir('core/formats/otlp')
subdir('agent')
if get_option('collector')
  subdir('collector')
  subdir('packaging')
  subdir('tests/bench')
  if not get_option('tests').disabled()
    subdir('tests/walker')
  endif
endif

cmocka_dep = dependency('cmocka', required: get_option('tests'))
if cmocka_dep.found()
  subdir('tests/unit')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
