collector_sources += files(
  'clickhouse/address.c',
  'clickhouse/client.c',
  'clickhouse/control_log.c',
  'clickhouse/controls.c',
  'reserve.c',
  'sqlite/append.c',
  'sqlite/codec.c',
  'sqlite/connection.c',
  'sqlite/controls.c',
  'sqlite/engine.c',
  'sqlite/reader.c',
  'sqlite/schema.c',
  'sqlite/trim.c',
  'store.c',
)
collector_deps += dependency('sqlite3', version: '>=3.22')
