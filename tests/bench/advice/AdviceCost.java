package jvmpulse.bench;

import jakarta.servlet.http.HttpServletRequest;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.concurrent.FutureTask;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/**
 * Runs, over and over, all the advice that one request passes through, on the objects of a live
 * request. A whole request takes too long, and varies too much, to show a difference this small.
 */
@RestController
public class AdviceCost {
    private static final int ROUNDS = 50;
    private static final int REQUESTS = 100_000;

    private final RequestMappingHandlerMapping mappings;
    static volatile long sink;

    AdviceCost(RequestMappingHandlerMapping requestMappingHandlerMapping) {
        mappings = requestMappingHandlerMapping;
    }

    interface Step {
        void run() throws Throwable;
    }

    /** Answers with a line for each round: the CPU time of a request, and of two clock reads. */
    @GetMapping("/advice/{id}")
    String measure(HttpServletRequest request) throws Exception {
        Object mapping = mappings.getHandlerMethods()
                             .keySet()
                             .stream()
                             .filter(info -> info.getPatternValues().contains("/advice/{id}"))
                             .findAny()
                             .get();
        Step spring = () -> Spring.run(mapping, request);
        Step advice = request.getClass().getName().contains("jetty")
            ? Jetty.around(spring, request)
            : Tomcat.around(spring, request);
        FutureTask<String> rounds = new FutureTask<>(() -> rounds(advice));
        new Thread(rounds).start(); // This thread is bound to the live request.
        return rounds.get();
    }

    private static String rounds(Step advice) {
        StringBuilder lines = new StringBuilder();
        Step clock = () -> sink = System.nanoTime() - System.nanoTime();
        for (int round = 0; round < ROUNDS; round++) {
            lines.append(REQUESTS + " " + cpuNanos(advice) + " " + cpuNanos(clock) + "\n");
        }
        return lines.toString();
    }

    private static double cpuNanos(Step step) {
        long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        try {
            for (int i = 0; i < REQUESTS; i++) {
                step.run();
            }
        } catch (Throwable thrown) {
            throw new IllegalStateException(thrown);
        }
        long used = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start;
        return (double) used / REQUESTS;
    }

    static MethodHandle advice(String integration, String name) {
        try {
            for (Method method : Class.forName("java.lang.Jvmpulse" + integration).getMethods()) {
                if (method.getName().equals(name)) {
                    return MethodHandles.publicLookup().unreflect(method);
                }
            }
            throw new NoSuchMethodException(name);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static Object field(Object owner, String name) throws ReflectiveOperationException {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(owner);
    }

    static class Spring {
        static final MethodHandle SERVING = advice("Servlets", "serving");
        static final MethodHandle MATCHED = advice("Servlets", "springMatched");
        static final MethodHandle SERVED = advice("Servlets", "served");

        static void run(Object mapping, Object request) throws Throwable {
            Object entered = SERVING.invoke(null, request);
            MATCHED.invoke(mapping, request);
            SERVED.invoke(entered, null);
        }
    }

    static class Tomcat {
        static final MethodHandle SERVING = advice("Tomcat", "serving");
        static final MethodHandle MAPPED = advice("Tomcat", "mapped");
        static final MethodHandle SERVED = advice("Tomcat", "served");
        static final MethodHandle RECYCLING = advice("Tomcat", "recycling");

        static Step around(Step servlet, Object facade) throws ReflectiveOperationException {
            Object catalina = field(facade, "request");
            Object coyote = field(catalina, "coyoteRequest");
            Object response = field(coyote, "response");
            return () -> {
                Object entered = SERVING.invoke(coyote);
                MAPPED.invoke(catalina);
                servlet.run();
                SERVED.invoke(coyote, response, entered, null);
                RECYCLING.invoke(coyote);
            };
        }
    }

    static class Jetty {
        static final MethodHandle HANDLING = advice("Jetty", "handlingServlet");
        static final MethodHandle COMPLETED = advice("Jetty", "completedServlet");
        static final MethodHandle HANDLED = advice("Jetty", "handled");

        static Step around(Step servlet, Object request) throws ReflectiveOperationException {
            Object channel = field(request, "_servletChannel");
            return () -> {
                Object entered = HANDLING.invoke(channel);
                servlet.run();
                COMPLETED.invoke(channel);
                HANDLED.invoke(entered);
            };
        }
    }
}
