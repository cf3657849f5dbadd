agent_sources += files(
  'fields.c',
  'flink.c',
  'generated_classes.c',
  'graph.c',
  'names.c',
  'processes.c',
  'tasks.c',
  'waits.c',
)
