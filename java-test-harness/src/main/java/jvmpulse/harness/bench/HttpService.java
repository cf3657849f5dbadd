package jvmpulse.harness.bench;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Executors;

/** Serves on loopback until HttpLoad, which it runs in a JVM without any profiler, has ended. */
public final class HttpService {
    private static final int WORKERS = 16;
    private static final int ITEMS = 100;

    private HttpService() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server =
            HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.setExecutor(Executors.newFixedThreadPool(WORKERS));
        server.createContext("/", HttpService::answer);
        server.start();
        ProcessBuilder load = new ProcessBuilder(System.getProperty("java.home") + "/bin/java",
            "-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"),
            HttpLoad.class.getName(), Integer.toString(server.getAddress().getPort()));
        System.exit(load.inheritIO().start().waitFor());
    }

    private static void answer(HttpExchange exchange) throws IOException {
        Random random = new Random(exchange.getRequestURI().getPath().hashCode());
        Map<String, Integer> prices = new TreeMap<>();
        for (int i = 0; i < ITEMS; i++) {
            prices.put("item-" + random.nextInt(100_000), random.nextInt(1000));
        }
        byte[] body = (prices + "\n").getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(200, body.length);
        try (OutputStream out = exchange.getResponseBody()) {
            out.write(body);
        }
    }
}
