agent_sources += files('secrets.c')
agent_sources += files('cost.c', 'instance.c', 'status.c')
