package shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;

/** An HTTP service with three faults to find: see Pricing, Inventory and Receipts. */
public final class Shop {
    private final Inventory inventory = new Inventory();

    private Shop() {}

    public static void main(String[] args) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        InetSocketAddress anyFreePort = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        HttpServer server = HttpServer.create(anyFreePort, 0);
        server.createContext("/checkout", new Shop()::checkout);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
        System.out.println("listening on port " + server.getAddress().getPort());
    }

    private void checkout(HttpExchange exchange) throws IOException {
        int item = ThreadLocalRandom.current().nextInt(Inventory.ITEMS);
        long cents = Pricing.bestPrice(item);
        inventory.reserve(item);
        byte[] receipt = Receipts.render(item, cents).getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(200, receipt.length);
        try (OutputStream body = exchange.getResponseBody()) {
            body.write(receipt);
        }
    }
}
