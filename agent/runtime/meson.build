agent_sources += files(
  'drain.c',
  'ending.c',
  'fatal_paths.c',
  'fatal_paths_sigsafe.c',
  'last_report.c',
  'lifecycle.c',
  'outflow.c',
  'profilers.c',
  'remote.c',
  'reserve.c',
  'schedule.c',
  'windows.c',
)
