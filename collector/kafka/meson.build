collector_sources += files(
  'kafka.c',
  'names.c',
  'outbox.c',
  'producer.c',
  'settings.c',
  'stacktrace.c',
  'tally.c',
  'tee.c',
)
collector_deps += dependency('rdkafka', version: '>=1.6')
