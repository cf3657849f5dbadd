agent_sources += files(
  'arguments.c',
  'events.c',
  'methods.c',
  'pattern.c',
  'probe_classes.c',
  'probes.c',
  'selection.c',
)

embedded_classes = {
  'probe_bytes': ['JvmpulseProbe.java', 'JvmpulseMemory.java'],
  'argument_bytes': ['JvmpulseArguments.java', 'JvmpulseProbe.java', 'JvmpulseMemory.java'],
  'suspend_bytes': ['JvmpulseSuspendCall.java', 'JvmpulseProbe.java', 'JvmpulseMemory.java'],
}
foreach name, sources : embedded_classes
  agent_sources += custom_target(
    name,
    input: sources,
    output: name + '.h',
    command: [find_program('python3'), files('embed_probe.py'), javac, '@OUTPUT@', '@INPUT@'],
  )
endforeach
