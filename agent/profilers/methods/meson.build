agent_sources += files(
  'arguments.c',
  'events.c',
  'methods.c',
  'pattern.c',
  'probe_classes.c',
  'probes.c',
  'selection.c',
)

agent_sources += custom_target(
  'probe_bytes',
  input: ['JvmpulseProbe.java', 'JvmpulseArguments.java', 'JvmpulseSuspendCall.java', memory_java],
  output: ['probe_bytes.h', 'argument_bytes.h', 'suspend_bytes.h'],
  command: embed_classes,
)
