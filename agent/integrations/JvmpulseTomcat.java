package java.lang;

import java.util.List;

/**
 * Advice for CoyoteAdapter, through which Tomcat passes each request once, and then each event of
 * an asynchronous one. Error pages and forwards happen inside. Tomcat makes no two calls for one
 * request at once.
 */
public final class JvmpulseTomcat {
    private static final JvmpulseMember METHOD = field("methodMB", "method");
    private static final JvmpulseMember NOTES = field("notes");
    private static final JvmpulseMember STATUS = field("status");
    private static final JvmpulseMember ASYNC_CONTEXT = field("asyncContext");
    private static final JvmpulseMember MAPPING = field("mappingData");
    private static final JvmpulseMember CONTEXT = field("context");
    private static final JvmpulseMember CONTEXT_PATH = field("path");
    private static final JvmpulseMember MATCH_TYPE = field("matchType");
    private static final JvmpulseMember SERVLET = field("wrapper");
    private static final JvmpulseMember SERVLET_PATH = field("wrapperPath");
    private static final JvmpulseMember PATTERNS = field("mappings");
    /** Where Coyote's request keeps Catalina's. */
    private static final int ADAPTER_NOTE = 1;

    private JvmpulseTomcat() {}

    private static JvmpulseMember field(String... names) {
        return JvmpulseMember.field("tomcat", names);
    }

    public static Object serving(Object coyoteRequest) {
        Object method = METHOD.get(coyoteRequest);
        return method == null ? null
                              : JvmpulseRequest.enter(JvmpulseRequest.beginHttp(method.toString()));
    }

    public static void mapped(Object catalinaRequest) {
        JvmpulseRequest request = JvmpulseRequest.current();
        Object mapping = MAPPING.get(catalinaRequest);
        Object context = CONTEXT.get(mapping);
        if (request != null && CONTEXT_PATH.isIn(context)) {
            request.servlet((String) CONTEXT_PATH.get(context), patternOf(mapping));
        }
    }

    /** Chooses among the servlet's own patterns, since its path can be the client's text. */
    private static String patternOf(Object mapping) {
        Object servlet = SERVLET.get(mapping);
        List<?> patterns = PATTERNS.isIn(servlet) ? (List<?>) PATTERNS.get(servlet) : null;
        if (patterns == null || patterns.size() == 1) {
            return patterns == null ? null : (String) patterns.get(0);
        }
        String type = String.valueOf(MATCH_TYPE.get(mapping));
        String path = String.valueOf(SERVLET_PATH.get(mapping));
        for (int i = 0; i < patterns.size(); i++) {
            if (matches((String) patterns.get(i), type, path)) {
                return (String) patterns.get(i);
            }
        }
        return null;
    }

    private static boolean matches(String pattern, String type, String path) {
        switch (type) {
            case "CONTEXT_ROOT":
                return pattern.isEmpty();
            case "EXACT":
                return pattern.equals(path);
            case "PATH":
                return pattern.length() == path.length() + 2 && pattern.startsWith(path)
                    && pattern.endsWith("/*");
            case "EXTENSION":
                int length = pattern.length() - 1;
                return pattern.startsWith("*.")
                    && path.regionMatches(path.length() - length, pattern, 1, length);
            default:
                return false;
        }
    }

    public static void served(
        Object coyoteRequest, Object response, Object entered, Object thrown) {
        try {
            if (entered != null && !endUnlessAsync(coyoteRequest, response, thrown)) {
                JvmpulseRequest.current().keepFor(coyoteRequest);
            }
        } finally {
            JvmpulseRequest.leave(entered);
        }
    }

    public static Object resuming(Object coyoteRequest) {
        return JvmpulseRequest.enter(JvmpulseRequest.keptFor(coyoteRequest));
    }

    public static void resumed(
        Object coyoteRequest, Object response, Object entered, Object thrown) {
        try {
            if (entered != null) {
                endUnlessAsync(coyoteRequest, response, thrown);
            }
        } finally {
            JvmpulseRequest.leave(entered);
        }
    }

    /** Tomcat has by now recycled a request that is complete, which clears its AsyncContext. */
    private static boolean endUnlessAsync(Object coyoteRequest, Object response, Object thrown) {
        Object[] notes = (Object[]) NOTES.get(coyoteRequest);
        if (thrown == null && notes != null && ASYNC_CONTEXT.get(notes[ADAPTER_NOTE]) != null) {
            return false;
        }
        JvmpulseRequest.current().endHttp(thrown, STATUS.getInt(response));
        return true;
    }

    /** The connection of an asynchronous request can close with no further event. */
    public static void recycling(Object coyoteRequest) {
        JvmpulseRequest request = JvmpulseRequest.keptFor(coyoteRequest);
        if (request != null) {
            request.end(false);
        }
    }
}
