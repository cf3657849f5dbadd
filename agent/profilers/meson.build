agent_sources += files(
  'alloc.c',
  'alloc_counters.c',
  'alloc_gaps.c',
  'cpu.c',
  'cpu_account_sigsafe.c',
  'cpu_engines.c',
  'deadlocks.c',
  'holders.c',
  'live.c',
  'lock.c',
  'lock_owners.c',
  'overhead_limit.c',
  'perf_events.c',
  'perf_events_sigsafe.c',
  'profilers.c',
  'running_holders_sigsafe.c',
  'sampler.c',
  'sampler_sigsafe.c',
  'sleepers.c',
  'wall.c',
)

subdir('calls')
subdir('methods')
subdir('metrics')
subdir('pauses')
