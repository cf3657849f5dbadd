shared_module(
  'walker_check',
  ['check.c', 'corruption.c', 'differences.c'],
  link_with: agent_parts,
  include_directories: agent_inc,
  dependencies: agent_deps,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--exclude-libs,ALL', '-Wl,-z,now', '-Wl,--wrap=localeconv'],
)
