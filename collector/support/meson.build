collector_sources += files('message.c', 'units.c')
