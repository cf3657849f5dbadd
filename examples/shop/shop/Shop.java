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

/** An HTTP service with faults to find: see Pricing, Coupons, Inventory, Receipts and Catalog. */
public final class Shop {
    private final Inventory inventory = new Inventory();
    private final Catalog catalog;

    private Shop(Catalog catalog) {
        this.catalog = catalog;
    }

    public static void main(String[] args) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        Shop shop = new Shop(new Catalog(Warehouse.start()));
        InetSocketAddress anyFreePort = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        HttpServer server = HttpServer.create(anyFreePort, 0);
        server.createContext("/checkout", shop::checkout);
        server.createContext("/product", shop::product);
        server.createContext("/restock", shop::restock);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
        System.out.println("listening on port " + server.getAddress().getPort());
    }

    private void checkout(HttpExchange exchange) throws IOException {
        int item = ThreadLocalRandom.current().nextInt(Inventory.ITEMS);
        long cents = Pricing.bestPrice(item) - Coupons.discount("WELCOME");
        inventory.reserve(item);
        reply(exchange, Receipts.render(item, cents));
    }

    private void product(HttpExchange exchange) throws IOException {
        reply(exchange, catalog.describe());
    }

    private void restock(HttpExchange exchange) throws IOException {
        inventory.recount();
        System.gc(); // The pause: someone hoped that this would save memory.
        reply(exchange, "Restocked.\n");
    }

    private static void reply(HttpExchange exchange, String text) throws IOException {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(200, bytes.length);
        try (OutputStream body = exchange.getResponseBody()) {
            body.write(bytes);
        }
    }
}
