agent_sources += files('history.c')
