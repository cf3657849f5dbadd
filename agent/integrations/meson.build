agent_sources += files(
  'flink.c',
  'integrations.c',
  'jdk_server.c',
  'requests.c',
  'servlets.c',
  'spark.c',
)

# Each generated header, and the Java source whose classes it holds.
embedded_classes = {
  'jdk_server_classes': 'JvmpulseJdkServer.java',
  'jetty_classes': 'JvmpulseJetty.java',
  'request_classes': 'JvmpulseRequest.java',
  'route_classes': 'JvmpulseRoute.java',
  'servlet_classes': 'JvmpulseServlets.java',
  'tomcat_classes': 'JvmpulseTomcat.java',
}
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
