agent_sources += files('advised_loads.c', 'hooks.c', 'java_classes.c', 'members.c', 'transform.c')

embed_classes = [find_program('python3'), files('embed_classes.py'), javac, '@OUTPUT@', '@INPUT@']
memory_java = files('JvmpulseMemory.java')
member_java = files('JvmpulseMember.java')

agent_sources += custom_target(
  'member_classes',
  input: [member_java, memory_java],
  output: 'member_classes.h',
  command: embed_classes,
)
