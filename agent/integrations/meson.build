agent_sources += files(
  'flink.c',
  'integrations.c',
  'spark.c',
)
