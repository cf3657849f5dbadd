agent_sources += files(
  'events.c',
  'methods.c',
  'pattern.c',
  'probe_class.c',
  'probes.c',
  'refusals.c',
  'selection.c',
  'tally.c',
)

agent_sources += custom_target(
  'probe_bytes',
  input: ['embed_probe.py', 'JvmpulseProbe.java'],
  output: 'probe_bytes.h',
  command: [find_program('python3'), '@INPUT0@', javac, '@INPUT1@', '@OUTPUT@'],
)
