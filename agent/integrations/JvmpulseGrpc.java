package java.lang;

import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Advice for a gRPC server. A call is timed from the arrival of its headers, so its wait for a
 * thread counts. Its callbacks may each run on another thread, and find it by its ServerStream.
 */
public final class JvmpulseGrpc {
    private static final JvmpulseMember SERVER = field("this$0");
    private static final JvmpulseMember REGISTRY = field("registry");
    private static final JvmpulseMember METHODS = field("methods");
    private static final JvmpulseMember STARTED_CALL = field("call");
    private static final JvmpulseMember LISTENER_CALL = field("call");
    private static final JvmpulseMember CALL_STREAM = field("stream");
    private static final JvmpulseMember LISTENER_STREAM = field("stream");
    private static final JvmpulseMember METHOD = field("method");
    private static final JvmpulseMember NAME = field("fullMethodName");
    private static final JvmpulseMember IS_GENERATED = field("sampledToLocalTracing");
    private static final JvmpulseMember CODE = field("code");

    /** The codes that stand for an HTTP status of 500 or more. */
    private static final List<String> SERVER_ERRORS = Arrays.asList(
        "UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS");
    private static final JvmpulseRoute UNMATCHED = JvmpulseRoute.ROOT.then("gRPC /*");

    private JvmpulseGrpc() {}

    /** The name is the client's text, so it is used only if the server has such a method. */
    public static void streamCreated(Object transport, Object stream, Object name) {
        Map<?, ?> methods = (Map<?, ?>) METHODS.get(REGISTRY.get(SERVER.get(transport)));
        if (methods == null) {
            return;
        }
        boolean isKnown = methods.containsKey(name);
        JvmpulseRequest.begin(isKnown ? JvmpulseRoute.ROOT.then((String) name) : UNMATCHED)
            .keepFor(stream);
    }

    /**
     * Before the interceptors. A fallback registry may make a method of any name that a client
     * sends, as a proxy does, so only protoc's methods are named from there.
     */
    public static Object starting(Object parameters) {
        Object call = STARTED_CALL.get(parameters);
        JvmpulseRequest request = requestOf(call);
        if (request == null) {
            return null;
        }
        Object method = METHOD.get(call);
        if (IS_GENERATED.getBoolean(method)) {
            request.name(JvmpulseRoute.ROOT.then((String) NAME.get(method)));
        }
        return JvmpulseRequest.enter(request);
    }

    public static Object calling(Object listener) {
        return JvmpulseRequest.enter(requestOf(LISTENER_CALL.get(listener)));
    }

    /** gRPC ends a call whose callback throws. */
    public static void called(Object entered, Object thrown) {
        if (entered != null && thrown != null) {
            JvmpulseRequest.current().end(true);
        }
        JvmpulseRequest.leave(entered);
    }

    public static void callClosed(Object call, Object status) {
        end(requestOf(call), SERVER_ERRORS.contains(String.valueOf(CODE.get(status))));
    }

    /** For the calls that the application did not close: cancelled ones, and unknown methods. */
    public static void streamClosed(Object listener) {
        end(JvmpulseRequest.keptFor(LISTENER_STREAM.get(listener)), false);
    }

    private static JvmpulseRequest requestOf(Object call) {
        return JvmpulseRequest.keptFor(CALL_STREAM.get(call));
    }

    private static void end(JvmpulseRequest request, boolean thrown) {
        if (request != null) {
            request.end(thrown);
        }
    }

    private static JvmpulseMember field(String name) {
        return JvmpulseMember.field("grpc", name);
    }
}
