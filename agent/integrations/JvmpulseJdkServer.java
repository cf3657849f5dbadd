package java.lang;

/**
 * Advice for com.sun.net.httpserver. A request lasts from its first filter until its response has
 * been written, which the handler may leave to another thread.
 */
public final class JvmpulseJdkServer {
    private static final JvmpulseMember IMPLEMENTATION = field("impl");
    private static final JvmpulseMember METHOD = field("method");
    private static final JvmpulseMember CONNECTION = field("connection");
    private static final JvmpulseMember CONTEXT = field("context");
    private static final JvmpulseMember PATH = field("path");
    private static final JvmpulseMember HAS_REPLIED = field("sentHeaders");
    private static final JvmpulseMember IS_CLOSED = field("closed");
    private static final JvmpulseMember STATUS = field("rcode");
    private static final JvmpulseMember EXCHANGE_OF_EVENT = field("exchange");
    private static final int NOT_FOUND = 404;

    private JvmpulseJdkServer() {}

    private static JvmpulseMember field(String name) {
        return JvmpulseMember.field("jdk-httpserver", name);
    }

    /** Runs for each link of the chain. Other servers, and filters, have exchanges of their own. */
    public static Object filtering(Object publicExchange) {
        if (JvmpulseRequest.current() != null || publicExchange == null
            || !publicExchange.getClass().getName().startsWith("sun.net.httpserver.Http")) {
            return null;
        }
        Object exchange = IMPLEMENTATION.get(publicExchange);
        JvmpulseRequest request = JvmpulseRequest.keptFor(exchange);
        if (request == null && !HAS_REPLIED.getBoolean(exchange)) {
            String path = (String) PATH.get(CONTEXT.get(CONNECTION.get(exchange)));
            if (path != null) {
                request = JvmpulseRequest.beginHttp((String) METHOD.get(exchange));
                request.context(path);
                request.keepFor(exchange);
            }
        }
        return JvmpulseRequest.enter(request);
    }

    public static void filtered(Object publicExchange, Object entered, Object thrown) {
        if (entered == null) {
            return;
        }
        try {
            Object exchange = IMPLEMENTATION.get(publicExchange);
            if (thrown != null || IS_CLOSED.getBoolean(exchange)) {
                JvmpulseRequest.current().endHttp(thrown, STATUS.getInt(exchange));
            }
        } finally {
            JvmpulseRequest.leave(entered);
        }
    }

    public static void written(Object event) {
        Object exchange = EXCHANGE_OF_EVENT.get(event);
        JvmpulseRequest request = JvmpulseRequest.keptFor(exchange);
        if (request != null) {
            request.endHttp(null, STATUS.getInt(exchange));
        }
    }

    /** Only a reply that the server makes itself, as for a path with no context, has a text. */
    public static void replying(int status, Object requestLine, Object text) {
        if (status == NOT_FOUND && text != null) {
            String line = (String) requestLine;
            JvmpulseRequest.beginHttp(line.substring(0, Math.max(line.indexOf(' '), 0))).end(false);
        }
    }
}
