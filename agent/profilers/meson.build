agent_sources += files(
  'alloc.c',
  'alloc_counters.c',
  'alloc_gaps.c',
  'budget.c',
  'cpu.c',
  'cpu_advance_sigsafe.c',
  'cpu_perf.c',
  'cpu_ring_sigsafe.c',
  'cpu_timers.c',
  'live.c',
  'lock.c',
  'lock_waits.c',
  'profilers.c',
  'recorder.c',
  'sampler.c',
  'sampler_sigsafe.c',
  'thinning.c',
  'timer_quota.c',
  'wall.c',
  'wall_round.c',
)

subdir('methods')
subdir('metrics')
