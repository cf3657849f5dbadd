native_memory_sources = files(
  'blocks_sigsafe.c',
  'holdings_sigsafe.c',
  'regions_sigsafe.c',
  'sites_sigsafe.c',
)

agent_sources += native_memory_sources
agent_sources += files(
  'capture_sigsafe.c',
  'countdown.c',
  'countdown_sigsafe.c',
  'interception.c',
  'interception_sigsafe.c',
  'native.c',
)
