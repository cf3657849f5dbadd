agent_sources += files(
  'grpc.c',
  'hikari.c',
  'integrations.c',
  'jax_rs.c',
  'jdk_server.c',
  'opentelemetry.c',
  'requests.c',
  'servlets.c',
)

# Each generated header, and the Java source whose classes it holds.
embedded_classes = {
  'grpc_classes': 'JvmpulseGrpc.java',
  'jax_rs_classes': 'JvmpulseJaxRs.java',
  'hikari_classes': 'JvmpulseHikari.java',
  'jdk_server_classes': 'JvmpulseJdkServer.java',
  'jetty_classes': 'JvmpulseJetty.java',
  'opentelemetry_classes': 'JvmpulseTraces.java',
  'request_classes': 'JvmpulseRequest.java',
  'route_classes': 'JvmpulseRoute.java',
  'servlet_classes': 'JvmpulseServlets.java',
  'tomcat_classes': 'JvmpulseTomcat.java',
}

subdir('flink')
subdir('spark/driver')
subdir('spark/executor')

class_headers = []
class_sources = []
foreach name, source : embedded_classes
  class_headers += name + '.h'
  class_sources += source
endforeach
agent_sources += custom_target(
  'integration_classes',
  input: [class_sources, member_java, memory_java],
  output: class_headers,
  command: embed_classes,
)
