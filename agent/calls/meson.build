agent_sources += files('calls.c', 'slow_list.c', 'tally.c')
