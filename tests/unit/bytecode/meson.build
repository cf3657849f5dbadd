test(
  'rewriter',
  executable(
    'test_rewriter',
    ['test_rewriter.c', bytecode_sources],
    include_directories: agent_inc,
    dependencies: unit_deps,
  ),
)
