agent_sources += files('calls.c', 'matching.c', 'slow_calls.c', 'spans.c')
