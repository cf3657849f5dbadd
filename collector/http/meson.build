collector_sources += files(
  'address.c',
  'batch.c',
  'connections.c',
  'controls.c',
  'guard.c',
  'ingest.c',
  'metrics.c',
  'queries.c',
  'reply.c',
  'request.c',
  'server.c',
  'stream.c',
)
collector_deps += dependency('libmicrohttpd', version: '>=0.9.74')
