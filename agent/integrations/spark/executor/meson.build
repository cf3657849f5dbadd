agent_sources += files('labels.c', 'tasks.c')
