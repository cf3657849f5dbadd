/* Servlet containers, and Spring MVC's route templates. The advice is in the Java files. */
#include "integrations/integrations.h"
#include "integrations/jetty_classes.h"
#include "integrations/requests.h"
#include "integrations/servlet_classes.h"
#include "integrations/tomcat_classes.h"

#define ADAPTER "org/apache/catalina/connector/CoyoteAdapter"
#define COYOTE_PAIR "(Lorg/apache/coyote/Request;Lorg/apache/coyote/Response;"

static const struct hook tomcat[] = {
    {ADAPTER, "service", COYOTE_PAIR, .enter = {"serving", "1"}, .exit = {"served", "12ox"}},
    {ADAPTER, "postParseRequest",
     "(Lorg/apache/coyote/Request;Lorg/apache/catalina/connector/Request;",
     .exit = {"mapped", "2"}},
    {ADAPTER, "asyncDispatch", COYOTE_PAIR, .enter = {"resuming", "1"},
     .exit = {"resumed", "12ox"}},
    {ADAPTER, "checkRecycled", COYOTE_PAIR, .enter = {"recycling", "1"}},
};

static struct java_class tomcat_advice = {tomcat_classes, .needs = &request_class};

const struct hook_set tomcat_hooks = {"tomcat", endpoints_are_wanted, &tomcat_advice, tomcat,
                                      JP_COUNT(tomcat)};

// clang-format off
#define JETTY "org/eclipse/jetty/"
#define HTTP_CHANNEL(class) \
    {class, "onRequest", "(L", .exit = {"arrived", "t"}}, \
    {class, "handle", "()", .enter = {"handling", "t"}, .exit = {"handled", "o"}}, \
    {class, "onCompleted", "()", .enter = {"completed", "t"}}
#define SERVLET_CHANNEL(class) \
    {class, "handle", "()", .enter = {"handlingServlet", "t"}, .exit = {"handled", "o"}}, \
    {class, "onCompleted", "()", .enter = {"completedServlet", "t"}}
#define SERVLET_LOOKUP(class, method) \
    {class, method, "(Ljava/lang/String;)L", .exit = {"mapped", "tr"}, .is_optional = true}

static const struct hook jetty[] = {
    HTTP_CHANNEL(JETTY "server/HttpChannel"),
    SERVLET_LOOKUP(JETTY "servlet/ServletHandler", "getMatchedServlet"),
    SERVLET_LOOKUP(JETTY "servlet/ServletHandler", "getMappedServlet"),
    SERVLET_LOOKUP(JETTY "servlet/ServletHandler", "getHolderEntry"),
    HTTP_CHANNEL(JETTY "ee8/nested/HttpChannel"),
    SERVLET_LOOKUP(JETTY "ee8/servlet/ServletHandler", "getMatchedServlet"),
    HTTP_CHANNEL(JETTY "ee9/nested/HttpChannel"),
    SERVLET_LOOKUP(JETTY "ee9/servlet/ServletHandler", "getMatchedServlet"),
    SERVLET_CHANNEL(JETTY "ee10/servlet/ServletChannel"),
    SERVLET_CHANNEL(JETTY "ee11/servlet/ServletChannel"),
};
// clang-format on

static struct java_class jetty_advice = {jetty_classes, .needs = &request_class};

const struct hook_set jetty_hooks = {"jetty", endpoints_are_wanted, &jetty_advice, jetty,
                                     JP_COUNT(jetty)};

static const struct hook servlet[] = {
    {"javax/servlet/http/HttpServlet", "service", "(Ljavax/servlet/ServletRequest;",
     .enter = {"serving", "t1"}, .exit = {"served", "ox"}},
    {"jakarta/servlet/http/HttpServlet", "service", "(Ljakarta/servlet/ServletRequest;",
     .enter = {"serving", "t1"}, .exit = {"served", "ox"}},
};

#define SPRING_MVC "org/springframework/web/servlet/"

static const struct hook spring_mvc[] = {
    {SPRING_MVC "mvc/method/RequestMappingInfoHandlerMapping", "handleMatch",
     "(L" SPRING_MVC "mvc/method/RequestMappingInfo;Ljava/lang/String;L",
     .enter = {"springMatched", "13"}},
};

static const struct hook spring_functions[] = {
    {SPRING_MVC "function/RouterFunctions$DefaultRouterFunction", "route",
     "(L" SPRING_MVC "function/ServerRequest;)Ljava/util/Optional;",
     .exit = {"springRouted", "1r"}},
};

static struct java_class servlet_advice = {servlet_classes, .needs = &request_class};

const struct hook_set servlet_hooks = {"servlet", endpoints_are_wanted, &servlet_advice, servlet,
                                       JP_COUNT(servlet)};
const struct hook_set spring_mvc_hooks = {"spring-mvc", endpoints_are_wanted, &servlet_advice,
                                          spring_mvc, JP_COUNT(spring_mvc)};
const struct hook_set spring_functions_hooks = {"spring-functions", endpoints_are_wanted,
                                                &servlet_advice, spring_functions,
                                                JP_COUNT(spring_functions)};
