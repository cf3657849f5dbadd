agent_sources += files(
  'binder.c',
  'class_names.c',
  'existing_threads.c',
  'identity.c',
  'java_threads.c',
  'jvm.c',
  'method_names.c',
  'natives.c',
  'thread_labels.c',
  'threads.c',
  'threads_sigsafe.c',
  'vm_structs.c',
)
