shared_module(
  'rewrite_all',
  ['rewrite_all.c', bytecode_sources],
  include_directories: agent_inc,
  dependencies: [core_dep, zlib_dep],
)
