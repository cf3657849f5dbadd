collector_sources += files('controls.c', 'probes.c', 'runs.c', 'targets.c')
