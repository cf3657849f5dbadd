agent_sources += files(
  'address_space.c',
  'allocator.c',
  'cgroup.c',
  'children.c',
  'glibc_malloc.c',
  'jvm_figures.c',
  'jvm_regions.c',
  'memory_service.c',
  'metrics.c',
  'procfs.c',
  'rss_parts.c',
)
