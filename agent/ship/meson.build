agent_sources += files(
  'batch.c',
  'collector.c',
  'endpoint.c',
  'file.c',
  'http.c',
  'otlp.c',
  'outbox.c',
  'route.c',
  'shipper.c',
  'spool.c',
  'spool_file.c',
)

subdir('pyroscope')
