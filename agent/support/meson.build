agent_sources += files('secrets.c')
agent_sources += files('cost.c', 'status.c')
