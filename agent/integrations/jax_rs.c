/* The route templates of Jersey and RESTEasy. The advice is JvmpulseJaxRs.java. */
#include "integrations/integrations.h"
#include "integrations/jax_rs_classes.h"
#include "integrations/requests.h"

static const struct hook jersey[] = {
    {"org/glassfish/jersey/server/internal/routing/UriRoutingContext", "setEndpoint", "(",
     .enter = {"jerseyMatched", "t"}},
};

static const struct hook resteasy[] = {
    {"org/jboss/resteasy/core/ResourceLocatorInvoker", "invokeOnTargetObject", "(",
     .enter = {"resteasyLocating", "t"}, .exit = {"resteasyLocated", "o"}},
    {"org/jboss/resteasy/core/ResourceMethodInvoker", "invokeOnTarget", "(",
     .enter = {"resteasyMatched", "t"}},
};

static struct java_class advice = {jax_rs_classes, .needs = &request_class};

const struct hook_set jersey_hooks = {"jersey", endpoints_are_wanted, &advice, jersey,
                                      JP_COUNT(jersey)};
const struct hook_set resteasy_hooks = {"resteasy", endpoints_are_wanted, &advice, resteasy,
                                        JP_COUNT(resteasy)};
