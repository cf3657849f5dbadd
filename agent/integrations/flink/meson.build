agent_sources += files('flink.c', 'tasks.c')
