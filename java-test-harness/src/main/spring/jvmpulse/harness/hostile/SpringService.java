package jvmpulse.harness.hostile;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import jvmpulse.harness.spring.Shop;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Real Spring Boot under load. A round sends one request to each path, several at a time. */
final class SpringService implements Hazard {
    private static final String[] PATHS = {"/monitor/hold", "/monitor/pass", "/lock/hold",
        "/lock/pass", "/pool/leak", "/pool/hold", "/pool/decoy", "/pool/pass", "/order/ID",
        "/peers", "/parse", "/work", "/async/ID", "/handoff", "/filtered/ID", "/refused/ID",
        "/fail/ID", "/nothing/ID", "/api/items/ID"};

    private final ExecutorService clients = Executors.newFixedThreadPool(8);
    private final int port;

    SpringService() throws Exception {
        ConfigurableApplicationContext context = SpringApplication.run(Shop.class);
        port = context.getEnvironment().getRequiredProperty("local.server.port", Integer.class);
        Thread main = Thread.currentThread();
        new Thread(() -> {
            try {
                main.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            clients.shutdown();
            context.close();
        }).start();
        round(new Random(0)); // Loading classes takes minutes once the other hazards run.
    }

    @Override
    public void round(Random random) throws Exception {
        List<Future<?>> replies = new ArrayList<>();
        for (String template : PATHS) {
            String path = template.replace("ID", Long.toHexString(random.nextLong()));
            replies.add(clients.submit(() -> get(path)));
        }
        for (Future<?> reply : replies) {
            reply.get();
        }
    }

    private Void get(String path) throws IOException {
        URL url = new URL("http", "127.0.0.1", port, path);
        HttpURLConnection connection = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
        int status = connection.getResponseCode();
        int expected = path.startsWith("/fail") ? 500 : path.startsWith("/nothing") ? 404 : 200;
        Hazard.require(status == expected, path + " gave " + status);
        try (InputStream body =
                 status == 200 ? connection.getInputStream() : connection.getErrorStream()) {
            while (body != null && body.read() >= 0) {
            }
        }
        return null;
    }
}
