# Builds the agent, and its own copy of core/, against the glibc in -Dagent_sysroot.
sysroot = get_option('agent_sysroot')
if not fs.is_absolute(sysroot) or not fs.exists(sysroot / 'usr/lib64/libc.so')
  error('agent_sysroot must be the absolute path of a folder that holds usr/lib64/libc.so')
endif

multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: true).stdout().strip()
sysroot_dep = declare_dependency(
  include_directories: include_directories('include', is_system: true),
  compile_args: [
    '--sysroot=' + sysroot,
    # The other libraries' headers are the system's.
    '-idirafter/usr/include',
    '-idirafter/usr/include' / multiarch,
  ],
  # Even with --sysroot, the compiler would search the system's folders first.
  link_args: ['--sysroot=' + sysroot, '-B' + sysroot / 'usr/lib64', '-L' + sysroot / 'usr/lib64'],
)

agent_core_dep = declare_dependency(
  link_with: static_library(
    'jvmpulse-core-sysroot',
    core_sources,
    include_directories: core_inc,
    dependencies: [
      sysroot_dep,
      jansson_dep.partial_dependency(compile_args: true),
      zlib_dep.partial_dependency(compile_args: true),
    ],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: core_inc,
  # Before glibc 2.34, POSIX timers are in librt.
  dependencies: [sysroot_dep, m_dep, cc.find_library('rt')],
)
