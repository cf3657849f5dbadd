core_inc = include_directories('../include')
core_sources = files(
  'buffer.c',
  'clock.c',
  'descriptor.c',
  'error.c',
  'intern.c',
  'desired_state.c',
  'text.c',
  'text_file.c',
  'tokens.c',
  'model/block.c',
  'model/call_tree.c',
  'model/histogram.c',
  'model/kind.c',
  'formats/block_from_json.c',
  'formats/block_to_json.c',
  'formats/histogram_json.c',
  'formats/json.c',
  'formats/json_scan.c',
  'formats/record.c',
)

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
