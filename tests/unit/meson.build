unit_deps = [cmocka_dep, core_dep, jansson_dep, zlib_dep, threads_dep]

status_sources = files('../../agent/support/secrets.c', '../../agent/support/status.c')
cost_sources = files('../../agent/support/cost.c', '../../agent/support/thread_limit.c')
settings_sources = status_sources + files(
  '../../agent/settings/options.c',
  '../../agent/settings/snapshot.c',
)

# 'FOLDER/NAME' is the test in FOLDER/test_NAME.c, with the agent's sources that it needs.
units = {
  'bytecode/rewriter': bytecode_sources,
  'cluster/cluster': files(
    '../../agent/jvm/cluster.c',
    '../../agent/jvm/container.c',
    '../../agent/jvm/flink_config.c',
  ),
  'core/histogram': [],
  'core/block': [],
  'core/text': [],
  'methods/pattern': files('../../agent/profilers/methods/pattern.c'),
  'methods/tally': status_sources + cost_sources + files('../../agent/profilers/methods/tally.c'),
  'metrics/cgroup': files(
    '../../agent/profilers/metrics/cgroup.c',
    '../../agent/profilers/metrics/procfs.c',
  ),
  'metrics/secrets': files('../../agent/support/secrets.c'),
  'runtime/remote': settings_sources + files('../../agent/runtime/remote.c'),
  'runtime/schedule': files('../../agent/runtime/schedule.c'),
  'runtime/windows': settings_sources + cost_sources + files(
    '../../agent/runtime/schedule.c',
    '../../agent/runtime/windows.c',
  ),
  'settings/options': settings_sources,
  'ship/chance': [],
  'ship/queue': status_sources + cost_sources + files(
    '../../agent/ship/batch.c',
    '../../agent/ship/queue.c',
  ),
  'profilers/cpu_account': files('../../agent/profilers/cpu_account_sigsafe.c'),
  'profilers/overhead_limit': status_sources + cost_sources + files(
    '../../agent/profilers/overhead_limit.c',
    '../../agent/settings/options.c',
  ),
  'stacks/names': files(
    '../../agent/jvm/class_names.c',
    '../../agent/jvm/name_ids.c',
    '../../agent/jvm/thread_labels.c',
  ),
  'stacks/table': files(
    '../../agent/jvm/task_names_sigsafe.c',
    '../../agent/stacks/table.c',
    '../../agent/stacks/table_sigsafe.c',
  ),
  'stacks/threads': files(
    '../../agent/jvm/threads.c',
    '../../agent/jvm/threads_sigsafe.c',
  ),
}

foreach unit, sources : units
  folder = fs.parent(unit)
  name = fs.name(unit)
  test(
    name,
    executable(
      'test_' + name,
      [folder / 'test_@0@.c'.format(name), sources],
      include_directories: agent_inc,
      dependencies: [unit_deps, jni_dep],
    ),
    suite: name in ['table', 'threads'] ? ['concurrent'] : [],
    timeout: folder == 'stacks' ? 120 : 30,
  )
endforeach

subdir('bytecode')
subdir('native')
if get_option('collector')
  subdir('collector')
endif
