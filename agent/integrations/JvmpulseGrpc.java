package java.lang;

import java.util.Map;

/**
 * Advice for a gRPC server. A call is timed from the arrival of its headers, so its wait for a
 * thread counts. Its callbacks may each run on another thread, and find it by its ServerStream.
 */
public final class JvmpulseGrpc {
    private static final String SET = "grpc";
    private static final JvmpulseMember SERVER = JvmpulseMember.field(SET, "this$0");
    private static final JvmpulseMember REGISTRY = JvmpulseMember.field(SET, "registry");
    private static final JvmpulseMember METHODS = JvmpulseMember.field(SET, "methods");
    private static final JvmpulseMember STARTED_CALL = JvmpulseMember.field(SET, "call");
    private static final JvmpulseMember LISTENER_CALL = JvmpulseMember.field(SET, "call");
    private static final JvmpulseMember CALL_STREAM = JvmpulseMember.field(SET, "stream");
    private static final JvmpulseMember LISTENER_STREAM = JvmpulseMember.field(SET, "stream");
    private static final JvmpulseMember METHOD = JvmpulseMember.field(SET, "method");
    private static final JvmpulseMember NAME = JvmpulseMember.field(SET, "fullMethodName");
    private static final JvmpulseMember IS_GENERATED =
        JvmpulseMember.field(SET, "sampledToLocalTracing");
    private static final JvmpulseRoute UNMATCHED = JvmpulseRoute.ROOT.then("gRPC [unmatched]");

    private JvmpulseGrpc() {}

    /** The name is the client's text, so it is used only if the server has such a method. */
    public static void streamCreated(Object transport, Object stream, Object name) {
        Map<?, ?> methods = (Map<?, ?>) METHODS.get(REGISTRY.get(SERVER.get(transport)));
        if (methods == null)
            return;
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
        if (request == null)
            return null;
        Object method = METHOD.get(call);
        if (IS_GENERATED.getBoolean(method))
            request.name(JvmpulseRoute.ROOT.then((String) NAME.get(method)));
        return new Callback(request);
    }

    public static Object calling(Object listener) {
        JvmpulseRequest request = requestOf(LISTENER_CALL.get(listener));
        return request == null ? null : new Callback(request);
    }

    /** gRPC ends a call whose callback throws. */
    public static void called(Object entered, Object thrown) {
        Callback callback = (Callback) entered;
        if (callback == null)
            return;
        if (thrown != null)
            callback.request.end(true);
        JvmpulseRequest.unbind(callback.outer);
    }

    public static void callClosed(Object call) {
        end(requestOf(call));
    }

    /** For the calls that the application did not close: cancelled ones, and unknown methods. */
    public static void streamClosed(Object listener) {
        end(JvmpulseRequest.keptFor(LISTENER_STREAM.get(listener)));
    }

    private static JvmpulseRequest requestOf(Object call) {
        return JvmpulseRequest.keptFor(CALL_STREAM.get(call));
    }

    private static void end(JvmpulseRequest request) {
        if (request != null)
            request.end(false);
    }

    private static final class Callback {
        final JvmpulseRequest request;
        final JvmpulseRequest outer;

        Callback(JvmpulseRequest request) {
            this.request = request;
            outer = request.bind();
        }
    }
}
