protobuf_c_dep = dependency('libprotobuf-c')

pprof_schema = custom_target(
  'pprof-schema',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: protoc_command,
)

# The agent compiles these itself, as it may be built against another glibc.
pprof_writer_sources = [files('pprof_writer.c'), pprof_schema]

# Apart from the rest of core/, so that only its users need protobuf-c. They link that themselves.
pprof_lib = static_library(
  'jvmpulse-pprof',
  files('pprof.c'),
  pprof_writer_sources,
  include_directories: core_inc,
  dependencies: [
    jansson_dep.partial_dependency(compile_args: true),
    protobuf_c_dep.partial_dependency(compile_args: true),
  ],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

pprof_dep = declare_dependency(link_with: pprof_lib)
