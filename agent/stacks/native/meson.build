native_sources = files(
  'cfi_sigsafe.c',
  'eh_frame_sigsafe.c',
  'elf_mapping.c',
  'elf_symbols.c',
  'import_slots.c',
  'kernel_copy.c',
  'kernel_symbols.c',
  'libraries.c',
  'libraries_sigsafe.c',
  'names.c',
  'reader_sigsafe.c',
  'symbol_files.c',
  'symbol_text.c',
  'unwind_sigsafe.c',
)
iberty_dep = cc.find_library('iberty', static: true)

agent_sources += native_sources
agent_deps += iberty_dep
