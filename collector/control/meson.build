collector_sources += files('controls.c', 'probes.c', 'runs.c', 'services.c', 'targets.c')
