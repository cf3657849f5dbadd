agent_sources += files('gauge.c', 'pressure.c')
