collector_sources += files('process.c', 'query_limits.c', 'selection.c', 'source.c', 'stacks.c')
