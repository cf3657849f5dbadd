status_sources = files('../../../agent/support/secrets.c', '../../../agent/support/status.c')

test(
  'options',
  executable(
    'test_options',
    ['test_options.c', '../../../agent/options.c', '../../../agent/options_table.c', status_sources],
    include_directories: agent_inc,
    dependencies: unit_deps,
  ),
)
