methods_units = {
  'pattern': files('../../../agent/profilers/methods/pattern.c'),
  'tally': files(
    '../../../agent/profilers/methods/tally.c',
    '../../../agent/support/cost.c',
    '../../../agent/support/secrets.c',
    '../../../agent/support/status.c',
  ),
}

foreach name, sources : methods_units
  test(
    name,
    executable(
      'test_' + name,
      ['test_@0@.c'.format(name), sources],
      include_directories: agent_inc,
      dependencies: unit_deps,
    ),
  )
endforeach
