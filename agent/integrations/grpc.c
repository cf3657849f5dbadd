/* The servers of grpc-java 1.39 and later, on any transport. The advice is JvmpulseGrpc.java. */
#include "integrations/grpc_classes.h"
#include "integrations/integrations.h"
#include "integrations/requests.h"

#define TRANSPORT "io/grpc/internal/ServerImpl$ServerTransportListenerImpl"
#define STREAM_LISTENER "io/grpc/internal/ServerImpl$JumpToApplicationThreadServerStreamListener"
#define CALL "io/grpc/internal/ServerCallImpl"
#define CALLBACK(name)                                                                    \
    {                                                                                     \
        CALL "$ServerStreamListenerImpl", name, "(", .enter = {"calling", "t"}, .exit = { \
            "called",                                                                     \
            "ox"                                                                          \
        }                                                                                 \
    }

static const struct hook hooks[] = {
    {TRANSPORT, "streamCreated", "(Lio/grpc/internal/ServerStream;Ljava/lang/String;",
     .enter = {"streamCreated", "t12"}},
    {TRANSPORT, "startWrappedCall", "(Ljava/lang/String;L" TRANSPORT "$ServerCallParameters;",
     .enter = {"starting", "2"}, .exit = {"called", "ox"}},
    CALLBACK("messagesAvailable"),
    CALLBACK("halfClosed"),
    CALLBACK("onReady"),
    {CALL, "close", "(Lio/grpc/Status;", .enter = {"callClosed", "t1"}},
    {STREAM_LISTENER, "closed", "(", .enter = {"streamClosed", "t"}},
};

static struct java_class advice = {grpc_classes, .needs = &request_class};

const struct hook_set grpc_hooks = {"grpc", endpoints_are_wanted, &advice, hooks, JP_COUNT(hooks)};
