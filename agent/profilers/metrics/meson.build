agent_sources += files(
  'beans.c',
  'cgroup.c',
  'java_calls.c',
  'metrics.c',
  'process_info.c',
  'procfs.c',
)
