agent_sources += files()
agent_sources += files('secrets.c')
