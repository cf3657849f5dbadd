fixture_flags = {
  'plain': ['-fomit-frame-pointer'],
  'other': ['-fomit-frame-pointer', '-DPREFIX=other_'],
  'no_cfi': ['-fno-omit-frame-pointer', '-fno-asynchronous-unwind-tables', '-fno-unwind-tables'],
}

fixtures = []
foreach name, flags : fixture_flags
  fixtures += shared_module(
    'fixture_' + name,
    'fixture.c',
    c_args: ['-O2', '-fno-optimize-sibling-calls', flags],
    link_args: '-Wl,--build-id',
    override_options: ['b_sanitize=none'],
  )
endforeach

foreach binding : ['lazy', 'now']
  fixtures += shared_module(
    'fixture_' + binding,
    'importer.c',
    link_args: '-Wl,-z,relro,-z,' + binding,
    override_options: ['b_sanitize=none'],
  )
endforeach

native_under_test = static_library(
  'native_under_test',
  [native_sources, arch_sources, status_sources, cost_sources, 'fixtures.c'],
  c_args: '-DFIXTURES="@0@"'.format(meson.current_build_dir()),
  include_directories: agent_inc,
  dependencies: [unit_deps, jni_dep],
)

foreach name : ['unwind', 'symbols', 'damage', 'import_slots']
  test(
    'native_' + name,
    executable(
      'test_' + name,
      'test_@0@.c'.format(name),
      include_directories: agent_inc,
      link_with: native_under_test,
      dependencies: [unit_deps, jni_dep, dl_dep, iberty_dep],
    ),
    depends: fixtures,
    timeout: 120,
  )
endforeach
