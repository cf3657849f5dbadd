unit_deps = [cmocka_dep, core_dep, jansson_dep, zlib_dep, threads_dep]

subdir('core')
subdir('options')
subdir('ship')
subdir('bytecode')
subdir('methods')
subdir('stacks')
subdir('native')
subdir('metrics')
subdir('cluster')
if get_option('collector')
  subdir('collector')
endif
subdir('remote')
