agent_sources += files('secrets.c')
agent_sources += files('c_locale.c', 'cost.c', 'files.c', 'instance.c', 'status.c', 'thread_limit.c')
