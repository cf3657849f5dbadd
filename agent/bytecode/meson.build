bytecode_sources = files(
  'advice.c',
  'capture.c',
  'coroutines.c',
  'frames.c',
  'instructions.c',
  'instrument.c',
  'new_code.c',
  'pool.c',
  'rewriter.c',
)
agent_sources += bytecode_sources
