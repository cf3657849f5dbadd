agent_sources += files(
  'batch.c',
  'collector.c',
  'file.c',
  'http.c',
  'outbox.c',
  'queue.c',
  'schedule.c',
  'shipper.c',
  'windows.c',
)
