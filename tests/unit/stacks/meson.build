stacks_units = {
  'names': files('../../../agent/jvm/class_names.c', '../../../agent/jvm/thread_labels.c'),
  'table': files(
    '../../../agent/jvm/task_names_sigsafe.c',
    '../../../agent/stacks/table.c',
    '../../../agent/stacks/table_sigsafe.c',
  ),
  'threads': files('../../../agent/jvm/threads.c', '../../../agent/jvm/threads_sigsafe.c'),
}

foreach name, sources : stacks_units
  test(
    name,
    executable(
      'test_' + name,
      ['test_@0@.c'.format(name), sources],
      include_directories: agent_inc,
      dependencies: [unit_deps, jni_dep],
    ),
    suite: name in ['table', 'threads'] ? ['concurrent'] : [],
    timeout: 120,
  )
endforeach
