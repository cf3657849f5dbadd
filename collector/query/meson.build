collector_sources += files(
  'application.c',
  'flags.c',
  'labels.c',
  'methods.c',
  'names.c',
  'processes.c',
  'profile.c',
  'query.c',
  'ranking.c',
  'records.c',
  'run.c',
  'timeline.c',
)
