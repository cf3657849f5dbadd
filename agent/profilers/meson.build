agent_sources += files('profilers.c')

subdir('methods')
subdir('metrics')
