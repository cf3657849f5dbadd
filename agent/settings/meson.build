agent_sources += files('options.c', 'snapshot.c')
