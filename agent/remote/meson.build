agent_sources += files('orders.c', 'overlay.c', 'report.c')
