collector_sources += files(
  'kafka.c',
  'lane.c',
  'names.c',
  'outbox.c',
  'parcel.c',
  'producer.c',
  'settings.c',
  'stacktrace.c',
  'tally.c',
)
collector_deps += dependency('rdkafka', version: '>=1.6')
