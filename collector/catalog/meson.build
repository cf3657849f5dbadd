collector_sources += files('catalog.c')
