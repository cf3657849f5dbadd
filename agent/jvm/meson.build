agent_sources += files('jvm.c')
agent_sources += files('identity.c')
