bytecode_sources = files('capture.c', 'coroutines.c', 'frames.c', 'instructions.c', 'instrument.c', 'pool.c', 'rewriter.c')
agent_sources += bytecode_sources
