agent_sources += files('route.c')
agent_sources += pprof_writer_sources
agent_sources += custom_target(
  'pyroscope-schema',
  input: 'push.proto',
  output: ['push.pb-c.c', 'push.pb-c.h'],
  command: protoc_command,
)
