package shop;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** Usage: Customers PORT SECONDS. Loads the shop on loopback, and prints each path's requests. */
public final class Customers {
    private final URL url;
    private final int clients;
    private final long restMillis;
    private final AtomicLong requests = new AtomicLong();

    private Customers(int port, String path, int clients, long restMillis)
        throws IOException, URISyntaxException {
        String host = InetAddress.getLoopbackAddress().getHostAddress();
        this.url = new URI("http", null, host, port, path, null, null).toURL();
        this.clients = clients;
        this.restMillis = restMillis;
    }

    public static void main(String[] args) throws Exception {
        int port = Integer.parseInt(args[0]);
        Customers[] groups = {
            new Customers(port, "/restock", 1, 750),
            new Customers(port, "/checkout", 3, 40),
            new Customers(port, "/product", 3, 0),
        };
        // One at a time, or the first requests would all wait for the same classes to load.
        for (Customers group : groups) {
            group.request();
        }

        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(Long.parseLong(args[1]));
        List<Callable<Void>> clients = new ArrayList<>();
        for (Customers group : groups) {
            clients.addAll(Collections.nCopies(group.clients, () -> group.requestUntil(deadline)));
        }
        ExecutorService pool = Executors.newCachedThreadPool();
        try {
            for (Future<Void> client : pool.invokeAll(clients)) {
                client.get();
            }
        } finally {
            pool.shutdown();
        }
        for (Customers group : groups) {
            System.out.println(group.url.getPath() + " " + group.requests);
        }
    }

    private Void requestUntil(long deadline) throws IOException {
        while (System.nanoTime() - deadline < 0) {
            request();
            Delay.millis(restMillis);
        }
        return null;
    }

    private void request() throws IOException {
        byte[] buffer = new byte[8192];
        try (InputStream body = url.openConnection(Proxy.NO_PROXY).getInputStream()) {
            while (body.read(buffer) >= 0) {
                // Reading to the end lets the connection be used again.
            }
        }
        requests.incrementAndGet();
    }
}
