package shop;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Usage: Customers PORT SECONDS. Loads the shop on loopback, and prints the requests made. */
public final class Customers {
    private static final int CUSTOMERS = 4;

    private Customers() {}

    public static void main(String[] args) throws Exception {
        URL checkout = checkoutUrl(Integer.parseInt(args[0]));
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(Long.parseLong(args[1]));
        Callable<Long> customer = () -> buyUntil(checkout, deadline);
        ExecutorService pool = Executors.newFixedThreadPool(CUSTOMERS);
        try {
            long requests = 0;
            for (Future<Long> made : pool.invokeAll(Collections.nCopies(CUSTOMERS, customer))) {
                requests += made.get();
            }
            System.out.println(requests);
        } finally {
            pool.shutdown();
        }
    }

    private static URL checkoutUrl(int port) throws IOException, URISyntaxException {
        String host = InetAddress.getLoopbackAddress().getHostAddress();
        return new URI("http", null, host, port, "/checkout", null, null).toURL();
    }

    private static long buyUntil(URL checkout, long deadline) throws IOException {
        byte[] buffer = new byte[8192];
        long requests = 0;
        while (System.nanoTime() - deadline < 0) {
            try (InputStream receipt = checkout.openConnection(Proxy.NO_PROXY).getInputStream()) {
                while (receipt.read(buffer) >= 0) {
                    // Reading to the end lets the connection be used again.
                }
            }
            requests++;
        }
        return requests;
    }
}
