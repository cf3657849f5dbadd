agent_sources += files('options.c', 'options_table.c')
