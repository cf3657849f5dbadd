native_sources = files(
  'cfi_sigsafe.c',
  'eh_frame_sigsafe.c',
  'elf_mapping.c',
  'libraries.c',
  'libraries_sigsafe.c',
  'memory_sigsafe.c',
  'reader_sigsafe.c',
  'unwind_sigsafe.c',
)

agent_sources += native_sources
