agent_sources += files(
  'alloc.c',
  'alloc_counters.c',
  'alloc_gaps.c',
  'cpu.c',
  'cpu_account_sigsafe.c',
  'cpu_engines.c',
  'deadlocks.c',
  'holders.c',
  'cpu_wait.c',
  'cpu_wait_sigsafe.c',
  'hooks.c',
  'exception_sampling.c',
  'exceptions.c',
  'live.c',
  'lock.c',
  'lock_owners.c',
  'out_of_memory.c',
  'overhead_limit.c',
  'peer_names.c',
  'peers.c',
  'perf_events.c',
  'perf_events_sigsafe.c',
  'running_holders_sigsafe.c',
  'sampler.c',
  'sampler_sigsafe.c',
  'sleepers.c',
  'virtual_parks.c',
  'virtual_requests.c',
  'wall.c',
)

agent_sources += custom_target(
  'park_classes',
  input: 'JvmpulseParks.java',
  output: 'park_classes.h',
  command: embed_classes,
)

subdir('calls')
subdir('methods')
subdir('metrics')
subdir('native')
subdir('pauses')
subdir('pressure')
