metrics_units = {
  'cgroup': files(
    '../../../agent/profilers/metrics/cgroup.c',
    '../../../agent/profilers/metrics/procfs.c',
  ),
  'secrets': files('../../../agent/support/secrets.c'),
}

foreach name, sources : metrics_units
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
