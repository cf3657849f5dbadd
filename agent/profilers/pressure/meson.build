agent_sources += files('gauge.c', 'pressure.c', 'tripwire_sigsafe.c')
