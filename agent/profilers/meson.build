agent_sources += files()

subdir('methods')
subdir('metrics')
