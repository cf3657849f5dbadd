package shop;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Usage: Customers PORT SECONDS. Loads the shop on loopback, and prints each path's requests. */
public final class Customers {
    private final ExecutorService pool = Executors.newCachedThreadPool();
    private final int port;
    private final long deadline;

    private Customers(int port, long seconds) {
        this.port = port;
        this.deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
    }

    public static void main(String[] args) throws Exception {
        Customers customers = new Customers(Integer.parseInt(args[0]), Long.parseLong(args[1]));
        try {
            List<Future<Long>> buyers = customers.start("/checkout", 3, 40);
            List<Future<Long>> browsers = customers.start("/product", 3, 0);
            List<Future<Long>> staff = customers.start("/restock", 1, 750);
            System.out.println("/checkout " + sum(buyers));
            System.out.println("/product " + sum(browsers));
            System.out.println("/restock " + sum(staff));
        } finally {
            customers.pool.shutdown();
        }
    }

    private List<Future<Long>> start(String path, int clients, long restMillis)
        throws IOException, URISyntaxException {
        String host = InetAddress.getLoopbackAddress().getHostAddress();
        URL url = new URI("http", null, host, port, path, null, null).toURL();
        List<Future<Long>> started = new ArrayList<>();
        for (int client = 0; client < clients; client++) {
            started.add(pool.submit(() -> requestUntilDeadline(url, restMillis)));
        }
        return started;
    }

    private long requestUntilDeadline(URL url, long restMillis) throws IOException {
        byte[] buffer = new byte[8192];
        long requests = 0;
        while (System.nanoTime() - deadline < 0) {
            try (InputStream body = url.openConnection(Proxy.NO_PROXY).getInputStream()) {
                while (body.read(buffer) >= 0) {
                    // Reading to the end lets the connection be used again.
                }
            }
            requests++;
            Delay.millis(restMillis);
        }
        return requests;
    }

    private static long sum(List<Future<Long>> clients)
        throws InterruptedException, ExecutionException {
        long requests = 0;
        for (Future<Long> client : clients) {
            requests += client.get();
        }
        return requests;
    }
}
