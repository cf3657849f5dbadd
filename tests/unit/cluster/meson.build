test(
  'cluster',
  executable(
    'test_cluster',
    files(
      '../../../agent/jvm/cluster.c',
      '../../../agent/jvm/container.c',
      '../../../agent/jvm/flink_config.c',
      'test_cluster.c',
    ),
    include_directories: agent_inc,
    dependencies: unit_deps,
  ),
)
