package java.lang;

import java.lang.reflect.Method;

/** Reads trace ids from the copy of OpenTelemetry's API that its agent puts in the boot loader. */
public final class JvmpulseTraces {
    private static final String PACKAGE = "io.opentelemetry.javaagent.shaded.io.opentelemetry.";

    /** Null until a context has been attached, so that we never start OpenTelemetry up. */
    private static volatile Api api;

    private JvmpulseTraces() {}

    /**
     * A request takes the first trace that becomes current in it. At its end the trace may be over,
     * or the thread may be in another one.
     */
    public static void attaching(Object context) throws ReflectiveOperationException {
        if (api == null) {
            try {
                api = new Api();
            } catch (ReflectiveOperationException e) {
                JvmpulseMember.turnOff("opentelemetry", e.toString());
                return;
            }
        }
        JvmpulseRequest request = JvmpulseRequest.current();
        if (request == null || request.hasTrace() || context == null) {
            return;
        }
        long[] id = api.traceOf(api.spanOfContext.invoke(null, context));
        request.trace(id[0], id[1]);
    }

    /** For opentelemetry.c. Both halves are 0 outside a trace. */
    static long[] currentTrace() throws ReflectiveOperationException {
        return api == null ? new long[2] : api.traceOf(api.currentSpan.invoke(null));
    }

    private static final class Api {
        final Method currentSpan;
        final Method spanOfContext;
        private final Method spanContext;
        private final Method traceId;

        Api() throws ReflectiveOperationException {
            Class<?> span = type("api.trace.Span");
            currentSpan = span.getMethod("current");
            spanOfContext = span.getMethod("fromContext", type("context.Context"));
            spanContext = span.getMethod("getSpanContext");
            traceId = type("api.trace.SpanContext").getMethod("getTraceId");
        }

        private static Class<?> type(String name) throws ClassNotFoundException {
            return Class.forName(PACKAGE.concat(name), false, null);
        }

        long[] traceOf(Object span) throws ReflectiveOperationException {
            String hex = (String) traceId.invoke(spanContext.invoke(span));
            long[] id = new long[2];
            for (int i = 0; i < 32; i++) {
                id[i / 16] = id[i / 16] << 4 | Character.digit(hex.charAt(i), 16);
            }
            return id;
        }
    }
}
