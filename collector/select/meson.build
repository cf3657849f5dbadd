collector_sources += files('durations.c', 'levels.c', 'process.c', 'process_exit.c', 'process_row.c', 'process_types.c', 'query_limits.c', 'selection.c', 'source.c', 'stacks.c')
