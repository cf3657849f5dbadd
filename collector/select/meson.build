collector_sources += files('process.c', 'query_limits.c', 'selection.c', 'stacks.c', 'widths.c')
