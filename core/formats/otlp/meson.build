otlp_schema = custom_target(
  'otlp-schema',
  input: 'otlp.proto',
  output: ['otlp.pb-c.c', 'otlp.pb-c.h'],
  command: protoc_command,
)

# As sources, so that they are built against the same glibc as their user. It adds protobuf-c.
otlp_dep = declare_dependency(
  sources: [files('metrics.c', 'profiles.c', 'resource.c', 'wire.c'), otlp_schema],
  include_directories: include_directories('.'),
)
