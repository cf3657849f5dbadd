package jvmpulse.harness;

import com.sun.net.httpserver.Authenticator;
import com.sun.net.httpserver.Filter;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.instrument.Instrumentation;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/**
 * Usage: Served [CONTEXTS]. The JDK's HTTP server, on virtual threads where there are any, until
 * its input ends. It also has the contexts /many/0/ and so on. As a Java agent, it retransforms the
 * class that jvmpulse has hooked for each request to /retransform.
 */
public final class Served {
    private static Instrumentation instrumentation;

    private Served() {}

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] args) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.setExecutor(executor());
        server.createContext("/order", exchange -> reply(exchange, 200, "order"));
        server.createContext("/unavailable", exchange -> reply(exchange, 503, "later"));
        server.createContext("/guarded", exchange -> reply(exchange, 200, "secret"))
            .setAuthenticator(new Guard());
        server.createContext("/broken", Served::fail);
        server.createContext("/handed", Served::handOver);
        server.createContext("/stack", Served::showStack);
        server.createContext("/retransform", Served::retransform);
        for (int i = args.length > 0 ? Integer.parseInt(args[0]) : 0; i-- > 0;) {
            server.createContext("/many/" + i + "/", exchange -> reply(exchange, 200, "one"));
        }
        server.start();
        System.out.println("port=" + server.getAddress().getPort() + "\nready");
        while (System.in.read() >= 0) {
        }
        System.exit(0);
    }

    private static Executor executor() {
        try {
            return (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        } catch (ReflectiveOperationException e) {
            return Executors.newCachedThreadPool();
        }
    }

    private static void reply(HttpExchange exchange, int status, String text) {
        byte[] body = text.getBytes(StandardCharsets.UTF_8);
        try {
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
            exchange.getResponseBody().close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void fail(HttpExchange exchange) throws IOException {
        throw new IOException("planted");
    }

    private static void handOver(HttpExchange exchange) {
        Runnable work = () -> {
            pause();
            reply(exchange, 200, "handed");
        };
        new Thread(work, "elsewhere").start();
    }

    private static void showStack(HttpExchange exchange) {
        reply(exchange, 200, Arrays.toString(new Throwable().getStackTrace()));
    }

    private static void retransform(HttpExchange exchange) throws IOException {
        try {
            instrumentation.retransformClasses(Filter.Chain.class);
        } catch (Exception e) {
            throw new IOException(e);
        }
        reply(exchange, 200, "retransformed");
    }

    private static void pause() {
        try {
            Thread.sleep(150);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Runs in a filter, takes its time, and lets nobody in. */
    private static final class Guard extends Authenticator {
        @Override
        public Result authenticate(HttpExchange exchange) {
            pause();
            return new Failure(403);
        }
    }
}
