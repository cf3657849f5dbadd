agent_sources += files(
  'alloc.c',
  'alloc_counters.c',
  'alloc_gaps.c',
  'cpu.c',
  'cpu_account_sigsafe.c',
  'cpu_perf.c',
  'cpu_ring_sigsafe.c',
  'cpu_timers.c',
  'live.c',
  'lock.c',
  'lock_waits.c',
  'overhead_limit.c',
  'profilers.c',
  'recorder.c',
  'sampler.c',
  'sampler_sigsafe.c',
  'sleepers.c',
  'wall.c',
  'wall_orphans.c',
  'wall_orphans_sigsafe.c',
  'wall_round.c',
)

subdir('methods')
subdir('metrics')
