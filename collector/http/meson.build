collector_sources += files(
  'address.c',
  'auth.c',
  'batch.c',
  'connections.c',
  'controls.c',
  'declarations.c',
  'guard.c',
  'ingest.c',
  'keys.c',
  'metrics.c',
  'queries.c',
  'reply.c',
  'request.c',
  'resolutions.c',
  'server.c',
  'tls.c',
)
collector_deps += dependency('libmicrohttpd', version: '>=0.9.74')
collector_deps += dependency('gnutls', version: '>=3.6.3')
# Older versions have no pkg-config file.
collector_deps += meson.get_compiler('c').find_library('deflate', has_headers: 'libdeflate.h')
