agent_sources += files(
  'export.c',
  'java_stack.c',
  'runtime_calls.c',
  'runtime_calls_sigsafe.c',
  'stale_positions_sigsafe.c',
  'table.c',
  'table_sigsafe.c',
  'walker.c',
  'walker_sigsafe.c',
  host_machine.cpu_family() + '_sigsafe.c',
)

subdir('native')
