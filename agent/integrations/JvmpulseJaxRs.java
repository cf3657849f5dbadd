package java.lang;

import java.util.List;

/** Advice that tells a request which JAX-RS resource method it has been matched to. */
public final class JvmpulseJaxRs {
    private static final JvmpulseMember TEMPLATES = JvmpulseMember.field("jersey", "templates");
    private static final JvmpulseMember TEMPLATE = JvmpulseMember.field("jersey", "template");

    private static final JvmpulseMember LOCATOR = JvmpulseMember.field("resteasy", "method");
    private static final JvmpulseMember METHOD = JvmpulseMember.field("resteasy", "method");
    private static final JvmpulseMember PATH = JvmpulseMember.method("resteasy", "getPath");
    private static final JvmpulseMember FULL_PATH =
        JvmpulseMember.method("resteasy", "getFullpath");
    /** The template of the sub-resource locators that RESTEasy is inside of, or null. */
    private static final ThreadLocal<String> LOCATED = new ThreadLocal<>();

    private JvmpulseJaxRs() {}

    /** Jersey lists the templates of the classes, locators and method, the last one first. */
    public static void jerseyMatched(Object routing) {
        JvmpulseRequest request = JvmpulseRequest.current();
        List<?> templates = (List<?>) TEMPLATES.get(routing);
        if (request == null || request.hasTemplate() || templates == null) {
            return;
        }
        String path = "";
        for (Object template : templates) {
            path = join((String) TEMPLATE.get(template), path);
        }
        request.template(path);
    }

    public static Object resteasyLocating(Object invoker) {
        String outer = LOCATED.get();
        LOCATED.set(resteasyPath(outer, LOCATOR.get(invoker)));
        return outer;
    }

    public static void resteasyLocated(Object outer) {
        LOCATED.set((String) outer);
    }

    public static void resteasyMatched(Object invoker) {
        JvmpulseRequest request = JvmpulseRequest.current();
        if (request != null && !request.hasTemplate()) {
            request.template(resteasyPath(LOCATED.get(), METHOD.get(invoker)));
        }
    }

    /** The path of a sub-resource's class plays no part in matching. */
    private static String resteasyPath(String located, Object method) {
        return located == null ? join("", (String) FULL_PATH.call(method))
                               : join(located, (String) PATH.call(method));
    }

    /** JAX-RS ignores a slash at either end of a part. The result starts with one. */
    private static String join(String first, String second) {
        StringBuilder path = new StringBuilder(64);
        append(path, first);
        append(path, second);
        return path.length() == 0 ? "/" : path.toString();
    }

    private static void append(StringBuilder path, String part) {
        if (part == null) {
            return;
        }
        int start = part.startsWith("/") ? 1 : 0;
        int end = part.length() - (part.endsWith("/") ? 1 : 0);
        if (start < end) {
            path.append('/').append(part, start, end);
        }
    }
}
