test(
  'overlay',
  executable(
    'test_overlay',
    ['test_overlay.c', status_sources],
    files('../../../agent/remote/overlay.c', '../../../agent/remote/report.c'),
    include_directories: agent_inc,
    dependencies: [unit_deps, jni_dep],
  ),
)
