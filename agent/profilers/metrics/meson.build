agent_sources += files(
  'cgroup.c',
  'jvm_figures.c',
  'memory_service.c',
  'metrics.c',
  'procfs.c',
)
