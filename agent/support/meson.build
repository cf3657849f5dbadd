agent_sources += files('secrets.c')
agent_sources += files('cost.c', 'files.c', 'instance.c', 'status.c')
