agent_sources += files(
  'export.c',
  'table.c',
  'table_sigsafe.c',
)

subdir('native')
