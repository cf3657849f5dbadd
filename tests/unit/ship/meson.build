ship_units = {
  'queue': status_sources + files(
    '../../../agent/ship/batch.c',
    '../../../agent/ship/queue.c',
    '../../../agent/support/cost.c',
  ),
  'schedule': files('../../../agent/ship/schedule.c'),
  'thinning': files('../../../agent/profilers/thinning.c'),
  'windows': status_sources + files(
    '../../../agent/ship/schedule.c',
    '../../../agent/ship/windows.c',
    '../../../agent/support/cost.c',
  ),
}

foreach name, sources : ship_units
  test(
    name,
    executable(
      'test_' + name,
      ['test_@0@.c'.format(name), sources],
      include_directories: agent_inc,
      dependencies: [unit_deps, jni_dep],
    ),
  )
endforeach
