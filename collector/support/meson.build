collector_sources += files('message.c')
