agent_sources += files(
  'labels_sigsafe.c',
  'pool_tasks.c',
  'pool_tasks_sigsafe.c',
  'samples.c',
  'samples_sigsafe.c',
  'table.c',
  'table_sigsafe.c',
  'thread_labels.c',
  'thread_labels_sigsafe.c',
  'thread_names.c',
)
