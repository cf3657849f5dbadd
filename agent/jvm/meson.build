agent_sources += files('jvm.c')
