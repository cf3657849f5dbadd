agent_sources += files('lifecycle.c', 'remote.c', 'schedule.c', 'windows.c')
