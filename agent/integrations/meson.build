agent_sources += files(
  'flink.c',
  'flink_waits.c',
  'integrations.c',
  'spark.c',
  'spark_env.c',
)
