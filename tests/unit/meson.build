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
  'calls/matching': cost_sources + files(
    '../../agent/jvm/class_names.c',
    '../../agent/profilers/calls/matching.c',
    '../../agent/profilers/calls/spans.c',
    '../../agent/sampling/requests.c',
    '../../agent/sampling/requests_sigsafe.c',
  ),
  'calls/slow_list': files('../../agent/calls/slow_list.c'),
  'calls/tally': status_sources + cost_sources + files('../../agent/calls/tally.c'),
  'cluster/cluster': [],
  'core/histogram': [],
  'core/block': [],
  'core/intern': [],
  'core/text': [],
  'methods/pattern': files('../../agent/profilers/methods/pattern.c'),
  'metrics/allowance': [],
  'metrics/cgroup': files(
    '../../agent/profilers/metrics/cgroup.c',
    '../../agent/profilers/metrics/procfs.c',
  ),
  'metrics/secrets': files('../../agent/support/secrets.c'),
  'runtime/remote': settings_sources + files('../../agent/runtime/remote.c'),
  'runtime/schedule': files('../../agent/runtime/schedule.c'),
  'runtime/windows': settings_sources + cost_sources + files(
    '../../agent/runtime/drain.c',
    '../../agent/runtime/outflow.c',
    '../../agent/runtime/schedule.c',
    '../../agent/runtime/windows.c',
    '../../agent/sampling/requests_sigsafe.c',
  ),
  'settings/options': settings_sources,
  'ship/chance': [],
  'ship/queue': status_sources + cost_sources + files('../../agent/ship/batch.c'),
  'profilers/cpu_account': files('../../agent/profilers/cpu_account_sigsafe.c'),
  'profilers/overhead_limit': status_sources + cost_sources + files(
    '../../agent/profilers/overhead_limit.c',
    '../../agent/settings/options.c',
  ),
  'profilers/exception_sampling': files('../../agent/profilers/exception_sampling.c'),
  'profilers/gauge': files('../../agent/profilers/pressure/gauge.c'),
  'profilers/native_holdings': native_memory_sources + files(
    '../../agent/sampling/labels_sigsafe.c',
  ),
  'profilers/safepoints': files(
    '../../agent/profilers/pauses/history.c',
    '../../agent/profilers/pauses/safepoints.c',
  ),
  'sampling/labels': status_sources + cost_sources + files(
    '../../agent/jvm/threads.c',
    '../../agent/jvm/threads_sigsafe.c',
    '../../agent/sampling/labels_sigsafe.c',
    '../../agent/sampling/table.c',
    '../../agent/sampling/table_sigsafe.c',
    '../../agent/sampling/thread_labels.c',
    '../../agent/sampling/thread_labels_sigsafe.c',
    '../../agent/sampling/thread_names.c',
  ),
  'sampling/requests': status_sources + cost_sources + files(
    '../../agent/sampling/requests.c',
    '../../agent/sampling/requests_sigsafe.c',
  ),
  'sampling/table': files(
    '../../agent/sampling/labels_sigsafe.c',
    '../../agent/sampling/table.c',
    '../../agent/sampling/table_sigsafe.c',
  ),
  'stacks/names': [],
  'stacks/threads': files(
    '../../agent/jvm/threads.c',
    '../../agent/jvm/threads_sigsafe.c',
  ),
}

need_whole_agent = ['cluster', 'names']
concurrent = ['cpu_account', 'labels', 'native_holdings', 'requests', 'table', 'threads']

foreach unit, sources : units
  folder = fs.parent(unit)
  name = fs.name(unit)
  test(
    name,
    executable(
      'test_' + name,
      [folder / 'test_@0@.c'.format(name), sources],
      include_directories: agent_inc,
      link_with: name in need_whole_agent ? [agent_parts] : [],
      dependencies: [unit_deps, jni_dep],
    ),
    suite: name in concurrent ? ['concurrent'] : [],
    timeout: folder in ['sampling', 'stacks'] ? 120 : 30,
  )
endforeach

subdir('bytecode')
subdir('native')
if get_option('collector')
  subdir('collector')
endif
