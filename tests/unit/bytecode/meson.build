test(
  'rewriter',
  executable(
    'test_rewriter',
    ['test_rewriter.c', bytecode_sources],
    include_directories: agent_inc,
    dependencies: unit_deps,
  ),
)

shared_module(
  'rewrite_all',
  ['rewrite_all.c', bytecode_sources],
  include_directories: agent_inc,
  dependencies: [core_dep, zlib_dep],
)
