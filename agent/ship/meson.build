agent_sources += files(
  'batch.c',
  'collector.c',
  'encoder.c',
  'endpoint.c',
  'file.c',
  'gzip_tail.c',
  'http.c',
  'otlp.c',
  'outbox.c',
  'queue.c',
  'routes.c',
  'shipper.c',
  'spool.c',
  'spool_file.c',
)

subdir('pyroscope')
