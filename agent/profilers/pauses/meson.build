agent_sources += files('history.c', 'pauses.c', 'safepoints.c')
