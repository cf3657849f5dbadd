package java.lang;

import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Advice for servlets in a container that we do not know, and for Spring MVC in any. */
public final class JvmpulseServlets {
    private static final JvmpulseMember DISPATCH = getter("getDispatcherType");
    private static final JvmpulseMember METHOD = getter("getMethod");
    private static final JvmpulseMember CONFIG = getter("getServletConfig");
    private static final JvmpulseMember CONTEXT = getter("getServletContext");
    private static final JvmpulseMember CONTEXT_PATH = getter("getContextPath");
    private static final JvmpulseMember MAPPING = getter("getHttpServletMapping");
    private static final JvmpulseMember PATTERN = getter("getPattern");

    private static final String SPRING = "spring-mvc";
    private static final JvmpulseMember PARSED =
        JvmpulseMember.field(SPRING, "pathPatternsCondition");
    private static final JvmpulseMember UNPARSED =
        JvmpulseMember.field(SPRING, "patternsCondition");
    private static final JvmpulseMember PATTERNS = JvmpulseMember.field(SPRING, "patterns");

    private static final String FUNCTIONS = "spring-functions";
    private static final JvmpulseMember ATTRIBUTES = JvmpulseMember.method(FUNCTIONS, "attributes");
    private static final JvmpulseMember SERVLET_REQUEST =
        JvmpulseMember.method(FUNCTIONS, "servletRequest");
    private static final String MATCHING_PATTERN =
        "org.springframework.web.servlet.function.RouterFunctions.matchingPattern";

    private JvmpulseServlets() {}

    private static JvmpulseMember getter(String name) {
        return JvmpulseMember.method("servlet", name);
    }

    /** False for a forward, an include, an error page, and the resumption of a request. */
    private static boolean isFirstDispatch(Object servletRequest) {
        return !DISPATCH.isIn(servletRequest)
            || "REQUEST".equals(String.valueOf(DISPATCH.call(servletRequest)));
    }

    /** In a container that we know, the thread has its request already. */
    public static Object serving(Object servlet, Object servletRequest) {
        if (JvmpulseRequest.current() != null || !METHOD.isIn(servletRequest)
            || !isFirstDispatch(servletRequest)) {
            return null;
        }
        JvmpulseRequest request = JvmpulseRequest.beginHttp((String) METHOD.call(servletRequest));
        // The request's own context path is the client's spelling of it.
        Object contextPath = callIfAny(CONTEXT_PATH, callIfAny(CONTEXT, CONFIG.call(servlet)));
        request.servlet(
            contextPath != null ? (String) contextPath : "", patternOf(servlet, servletRequest));
        return JvmpulseRequest.enter(request);
    }

    /** For JSPs under a prefix, Tomcat and its kin make the pattern from the client's path. */
    private static String patternOf(Object servlet, Object servletRequest) {
        String pattern = (String) callIfAny(PATTERN, callIfAny(MAPPING, servletRequest));
        boolean isPrefix = pattern != null && pattern.endsWith("/*");
        return isPrefix && servlet.getClass().getName().endsWith("JspServlet") ? null : pattern;
    }

    private static Object callIfAny(JvmpulseMember getter, Object owner) {
        return getter.isIn(owner) ? getter.call(owner) : null;
    }

    public static void served(Object entered, Object thrown) {
        if (entered != null) {
            JvmpulseRequest.current().end(thrown != null);
            JvmpulseRequest.leave(entered);
        }
    }

    /**
     * Takes the template from the mapping that matched, whose best pattern comes first. The
     * request's attribute bestMatchingPattern will not do: Spring sets it to the raw path if there
     * is none.
     */
    public static void springMatched(Object mapping, Object servletRequest) {
        JvmpulseRequest request = JvmpulseRequest.current();
        if (request == null || request.hasTemplate() || !isFirstDispatch(servletRequest)) {
            return;
        }
        Object parsed = PARSED.isIn(mapping) ? PARSED.get(mapping) : null;
        Set<?> patterns = (Set<?>) PATTERNS.get(parsed != null ? parsed : UNPARSED.get(mapping));
        if (patterns != null && !patterns.isEmpty()) {
            request.template(patterns.iterator().next().toString());
        }
    }

    /** A RouterFunction has tried one route. Its predicates have left their joined patterns. */
    public static void springRouted(Object serverRequest, Object handler) {
        JvmpulseRequest request = JvmpulseRequest.current();
        if (handler == null || !((Optional<?>) handler).isPresent() || request == null
            || request.hasTemplate() || !isFirstDispatch(SERVLET_REQUEST.call(serverRequest))) {
            return;
        }
        Map<?, ?> attributes = (Map<?, ?>) ATTRIBUTES.call(serverRequest);
        Object pattern = attributes != null ? attributes.get(MATCHING_PATTERN) : null;
        if (pattern != null) {
            request.template(pattern.toString());
        }
    }
}
