agent_sources += files('lifecycle.c', 'orders.c', 'overlay.c', 'report.c', 'schedule.c', 'windows.c')
