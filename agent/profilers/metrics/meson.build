agent_sources += files(
  'buffer_pools.c',
  'cgroup.c',
  'jvm_figures.c',
  'memory_service.c',
  'metrics.c',
  'process_info.c',
  'procfs.c',
)
