# tests/fuzz/run sets this build up, with every source compiled for libFuzzer.
fuzz_common = files('common/input.c', 'common/json_mutator.c')
fuzz_agent_deps = [core_dep, jni_dep, jansson_dep, zlib_dep, iberty_dep, threads_dep]

fuzz_sides = {
  'agent': declare_dependency(
    link_with: [
      static_library('fuzz-agent', fuzz_common, dependencies: fuzz_agent_deps),
      agent_parts,
    ],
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
