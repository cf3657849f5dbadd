package java.lang;

import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * An endpoint's name, or the start of one. Routes form a tree, so that a request finds its name
 * from the parts without building a string. A part must come from the application, never from a
 * client.
 */
final class JvmpulseRoute {
    /** Room for ENDPOINTS_MAX names of several parts each. */
    private static final int MAX_ROUTES = 8000;

    private static final AtomicInteger COUNT = new AtomicInteger();
    /** Stands for all routes past the limit. */
    private static final JvmpulseRoute TOO_MANY = new JvmpulseRoute(null);

    static final JvmpulseRoute ROOT = new JvmpulseRoute("");

    private static final ConcurrentHashMap<String, JvmpulseRoute> HTTP = httpMethods();
    private static final JvmpulseRoute OTHER_METHOD = ROOT.then("OTHER ");

    private final String name;
    private final ConcurrentHashMap<String, JvmpulseRoute> children = new ConcurrentHashMap<>(2);
    // Threads that race to set these two set the same values.
    private int endpoint;
    private JvmpulseRoute withoutWildcard;

    private JvmpulseRoute(String name) {
        this.name = name;
    }

    private static ConcurrentHashMap<String, JvmpulseRoute> httpMethods() {
        ConcurrentHashMap<String, JvmpulseRoute> routes = new ConcurrentHashMap<>();
        String[] methods = {
            "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"};
        for (String method : methods) {
            routes.put(method, ROOT.then(method.concat(" ")));
        }
        return routes;
    }

    /** Such as "GET ". A client can send any method, so all but the usual ones are "OTHER ". */
    static JvmpulseRoute http(String method) {
        return method == null ? OTHER_METHOD : HTTP.getOrDefault(method, OTHER_METHOD);
    }

    JvmpulseRoute then(String part) {
        if (part.isEmpty()) {
            return this;
        }
        JvmpulseRoute child = children.get(part);
        return child != null ? child : add(part);
    }

    private JvmpulseRoute add(String part) {
        if (this == TOO_MANY || COUNT.get() >= MAX_ROUTES) {
            return TOO_MANY;
        }
        COUNT.incrementAndGet();
        children.putIfAbsent(part, new JvmpulseRoute(name.concat(part)));
        return children.get(part);
    }

    /** Adds a path, and the slash at its start if that is missing. */
    JvmpulseRoute thenPath(String path) {
        return (path.startsWith("/") ? this : then("/")).then(path);
    }

    /** Adds what comes before the wildcard of a servlet's pattern such as "/api/*". */
    JvmpulseRoute thenPrefixOf(String pattern) {
        JvmpulseRoute whole = then(pattern);
        if (whole.withoutWildcard == null && whole != TOO_MANY) {
            whole.withoutWildcard = then(pattern.substring(0, pattern.length() - 2));
        }
        JvmpulseRoute prefix = whole.withoutWildcard;
        return prefix != null ? prefix : TOO_MANY;
    }

    int endpoint() {
        int known = endpoint;
        return known != 0 ? known : (endpoint = endpointNamed(name));
    }

    private static native int endpointNamed(String name);
}
