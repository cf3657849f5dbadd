executable(
  'fleet_replay',
  'fleet_replay.c',
  dependencies: [core_dep, jansson_dep, zlib_dep],
  build_by_default: false,
)
