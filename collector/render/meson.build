collector_sources += files(
  'application.c',
  'exports.c',
  'json_writer.c',
  'kinds.c',
  'labels.c',
  'methods.c',
  'processes.c',
  'profile.c',
  'records.c',
  'render.c',
  'table.c',
  'timeline.c',
)
