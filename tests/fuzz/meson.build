# tests/fuzz/run sets this build up, with every source compiled for libFuzzer.
fuzz_common = files('common/input.c', 'common/json_mutator.c')
fuzz_agent_sources = files(
  '../../agent/jvm/cluster.c',
  '../../agent/jvm/container.c',
  '../../agent/jvm/flink_config.c',
  '../../agent/jvm/task_names_sigsafe.c',
  '../../agent/settings/options.c',
  '../../agent/ship/batch.c',
  '../../agent/ship/gzip_tail.c',
  '../../agent/ship/spool_file.c',
  '../../agent/stacks/native/cfi_sigsafe.c',
  '../../agent/stacks/native/eh_frame_sigsafe.c',
  '../../agent/stacks/native/elf_mapping.c',
  '../../agent/stacks/native/elf_symbols.c',
  '../../agent/stacks/native/reader_sigsafe.c',
  '../../agent/stacks/native/symbol_text.c',
  '../../agent/support/cost.c',
  '../../agent/support/files.c',
  '../../agent/support/secrets.c',
  '../../agent/support/status.c',
  '../../agent/support/thread_limit.c',
) + arch_sources + bytecode_sources
fuzz_agent_deps = [core_dep, jni_dep, jansson_dep, zlib_dep, iberty_dep, threads_dep]

fuzz_sides = {
  'agent': declare_dependency(
    link_with: static_library(
      'fuzz-agent',
      fuzz_common + fuzz_agent_sources,
      include_directories: agent_inc,
      dependencies: fuzz_agent_deps,
    ),
    include_directories: agent_inc,
    dependencies: fuzz_agent_deps,
  ),
  'collector': declare_dependency(
    link_with: static_library(
      'fuzz-collector',
      fuzz_common + files('common/ask.c'),
      dependencies: collector_dep,
    ),
    dependencies: collector_dep,
  ),
}

foreach line : fs.read('targets.txt').strip().split('\n')
  columns = line.split()
  if not line.startswith('#')
    executable(
      columns[0],
      columns[0] + '.c',
      dependencies: fuzz_sides[columns[1]],
      link_args: '-fsanitize=fuzzer',
    )
  endif
endforeach
