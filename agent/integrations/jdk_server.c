/* The JDK's own HTTP server. The advice is JvmpulseJdkServer.java. */
#include "integrations/integrations.h"
#include "integrations/jdk_server_classes.h"
#include "integrations/requests.h"

static const struct hook hooks[] = {
    {"com/sun/net/httpserver/Filter$Chain", "doFilter", "(", .enter = {"filtering", "1"},
     .exit = {"filtered", "1ox"}},
    {"sun/net/httpserver/ServerImpl", "addEvent", "(", .enter = {"written", "1"}},
    {"sun/net/httpserver/ServerImpl", "logReply", "(ILjava/lang/String;Ljava/lang/String;)",
     .enter = {"replying", "123"}},
};

static struct java_class advice = {jdk_server_classes, .needs = &request_class};

const struct hook_set jdk_server_hooks = {"jdk-httpserver", endpoints_are_wanted, &advice, hooks,
                                          JP_COUNT(hooks)};
