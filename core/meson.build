core_inc = include_directories('../include')
core_sources = files('buffer.c', 'call_tree.c', 'clock.c', 'descriptor.c', 'intern.c', 'model/kind.c', 'desired_state.c', 'profile.c', 'profile_decode.c', 'quick_json.c', 'record.c', 'record_fields.c', 'record_limits.c', 'text.c', 'text_file.c', 'tokens.c', 'histogram.c')

core_lib = static_library(
  'jvmpulse-core',
  core_sources,
  include_directories: core_inc,
  dependencies: [
    jansson_dep.partial_dependency(compile_args: true),
    zlib_dep.partial_dependency(compile_args: true),
  ],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# Users add jansson and zlib themselves: the agent links them statically, the collector does not.
core_dep = declare_dependency(link_with: core_lib, include_directories: core_inc, dependencies: m_dep)
