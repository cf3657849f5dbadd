package java.lang;

/**
 * Advice for Jetty. A channel serves one request at a time: its handle() runs for each dispatch, on
 * any thread, and its onCompleted() once.
 */
public final class JvmpulseJetty {
    private static final JvmpulseMember REQUEST = field("_request");
    private static final JvmpulseMember RESPONSE = field("_response");
    private static final JvmpulseMember META_DATA = field("_metaData", "_metadata");
    private static final JvmpulseMember METHOD = field("_method");
    private static final JvmpulseMember STATUS = field("_status");
    private static final JvmpulseMember CONTEXT_HANDLER = field("_contextHandler");
    private static final JvmpulseMember CONTEXT_PATH = field("_contextPath");
    private static final JvmpulseMember PATH_SPEC = field("pathSpec", "_pathSpec");
    private static final JvmpulseMember PATTERN = field("_declaration", "pathSpec");
    // Jetty 12.
    private static final JvmpulseMember CORE_HANDLER = field("_coreContextHandler");
    private static final JvmpulseMember CONTEXT = field("_context");
    private static final JvmpulseMember HANDLER_OF_CONTEXT = field("this$0");
    private static final JvmpulseMember CONTEXT_REQUEST = field("_servletContextRequest");
    private static final JvmpulseMember MATCH = field("_matchedResource");
    private static final JvmpulseMember WRAPPED = field("_wrapped");
    private static final JvmpulseMember GET_METHOD = JvmpulseMember.method("jetty", "getMethod");
    private static final int MAX_WRAPPERS = 32;

    private JvmpulseJetty() {}

    private static JvmpulseMember field(String... names) {
        return JvmpulseMember.field("jetty", names);
    }

    // HttpChannel: Jetty 9 to 11, and the environments ee8 and ee9 of Jetty 12.

    public static void arrived(Object channel) {
        String method = (String) METHOD.get(META_DATA.get(REQUEST.get(channel)));
        if (method != null) {
            JvmpulseRequest.beginHttp(method).keepFor(channel);
        }
    }

    public static Object handling(Object channel) {
        return JvmpulseRequest.enter(JvmpulseRequest.keptFor(channel));
    }

    public static void handled(Object entered) {
        JvmpulseRequest.leave(entered);
    }

    public static void mapped(Object servletHandler, Object match) {
        JvmpulseRequest request = JvmpulseRequest.current();
        if (request != null && !request.hasServlet()) {
            Object handler = CONTEXT_HANDLER.get(servletHandler);
            name(request, CORE_HANDLER.isIn(handler) ? CORE_HANDLER.get(handler) : handler, match);
        }
    }

    public static void completed(Object channel) {
        end(JvmpulseRequest.keptFor(channel), channel);
    }

    // ServletChannel: the later environments of Jetty 12.

    public static Object handlingServlet(Object channel) {
        Object contextRequest = CONTEXT_REQUEST.get(channel);
        JvmpulseRequest request = JvmpulseRequest.keptFor(contextRequest);
        if (request == null && contextRequest != null) {
            request = JvmpulseRequest.beginHttp(methodOf(contextRequest));
            name(request, HANDLER_OF_CONTEXT.get(CONTEXT.get(channel)), MATCH.get(contextRequest));
            request.keepFor(contextRequest);
        }
        return JvmpulseRequest.enter(request);
    }

    public static void completedServlet(Object channel) {
        end(JvmpulseRequest.keptFor(CONTEXT_REQUEST.get(channel)), channel);
    }

    /** Reading the fields of Jetty's own wrappers is quicker than a call through JNI. */
    private static String methodOf(Object contextRequest) {
        Object request = unwrap(contextRequest, REQUEST);
        Object metaData = META_DATA.isIn(request) ? META_DATA.get(request) : null;
        return (String) (METHOD.isIn(metaData) ? METHOD.get(metaData)
                                               : GET_METHOD.call(contextRequest));
    }

    /** An application's wrapper may have a field of the same name that leads in a circle. */
    private static Object unwrap(Object wrapper, JvmpulseMember wrapped) {
        for (int i = 0; i < MAX_WRAPPERS && wrapped.isIn(wrapper); i++) {
            wrapper = wrapped.get(wrapper);
        }
        return wrapper;
    }

    private static void name(JvmpulseRequest request, Object contextHandler, Object match) {
        String contextPath = (String) CONTEXT_PATH.get(contextHandler);
        Object spec = PATH_SPEC.isIn(match) ? PATH_SPEC.get(match) : null;
        request.servlet(contextPath != null ? contextPath : "",
            PATTERN.isIn(spec) ? (String) PATTERN.get(spec) : null);
    }

    private static void end(JvmpulseRequest request, Object channel) {
        if (request == null) {
            return;
        }
        Object response = unwrap(RESPONSE.get(channel), WRAPPED);
        request.endHttp(null, STATUS.isIn(response) ? STATUS.getInt(response) : 0);
    }
}
