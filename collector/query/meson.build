collector_sources += files(
  'application.c',
  'explain.c',
  'flags.c',
  'labels.c',
  'methods.c',
  'processes.c',
  'profile.c',
  'query.c',
  'ranking.c',
  'records.c',
  'timeline.c',
)
