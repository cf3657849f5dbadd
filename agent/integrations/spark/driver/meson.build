agent_sources += files('identity.c', 'stages.c')
