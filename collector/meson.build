collector_inc = include_directories('.')
collector_deps = [pprof_dep, protobuf_c_dep, core_dep, jansson_dep, zlib_dep, curl_dep, threads_dep]

# Everything but the command line, so that unit tests can link it.
collector_sources = files('support/columns.c', 'support/message.c', 'support/random_id.c', 'support/search.c', 'support/units.c')

subdir('select')
subdir('rollup')
subdir('files')
subdir('store')
subdir('control')
subdir('kafka')
subdir('web')
collector_sources += web_sources
subdir('http')
subdir('query/application')

foreach name : ['back_pressure', 'calls', 'diff', 'flags', 'gain', 'gains', 'generated_frames', 'listing', 'names', 'profile_tree', 'query', 'ranking', 'run', 'sites', 'sums']
  collector_sources += files('query' / name + '.c')
endforeach
foreach name : ['advice', 'members', 'reading', 'usage']
  collector_sources += files('query/size' / name + '.c')
endforeach
foreach name : ['catalog', 'deadlocks', 'exports', 'json_writer', 'table']
  collector_sources += files('render' / name + '.c')
endforeach
# Each query has its result in query/, and its declaration and renderers in render/.
foreach name : ['application', 'groups', 'growth', 'kinds', 'labels', 'methods', 'processes', 'profile', 'records', 'size', 'slow', 'timeline']
  collector_sources += files('query' / name + '.c', 'render' / name + '.c')
endforeach

collector_lib = static_library(
  'jvmpulse-collector',
  collector_sources,
  include_directories: [collector_inc, include_directories('web')],
  dependencies: collector_deps,
)

collector_dep = declare_dependency(
  link_with: collector_lib,
  include_directories: collector_inc,
  dependencies: collector_deps,
)

cli_sources = files(
  'cli/agent_path.c',
  'cli/attach.c',
  'cli/attach/deadline.c',
  'cli/attach/exchange.c',
  'cli/attach/files.c',
  'cli/attach/hotspot.c',
  'cli/attach/target.c',
  'cli/control.c',
  'cli/import.c',
  'cli/main.c',
  'cli/query_command.c',
  'cli/remote.c',
  'cli/run.c',
  'cli/run/child.c',
  'cli/run/recording.c',
  'cli/run/results.c',
  'cli/serve.c',
  'cli/suggestions.c',
)

jvmpulse = executable('jvmpulse', cli_sources, dependencies: collector_dep, install: true)
