package shop;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicLong;

/** The rare slow path. readCache() takes most of the time, but askWarehouse() makes the tail. */
final class Catalog {
    private static final int MISS_ONE_IN = 60;
    private static final int TIMEOUT_MILLIS = 30_000;

    private final AtomicLong lookups = new AtomicLong(MISS_ONE_IN / 2);
    private final InetSocketAddress warehouse;

    Catalog(InetSocketAddress warehouse) {
        this.warehouse = warehouse;
    }

    String describe() throws IOException {
        int inStock = lookups.incrementAndGet() % MISS_ONE_IN == 0 ? askWarehouse() : readCache();
        return inStock + " in stock.\n";
    }

    private static int readCache() {
        Delay.millis(20);
        return Warehouse.IN_STOCK;
    }

    private int askWarehouse() throws IOException {
        try (Socket socket = new Socket(Proxy.NO_PROXY)) {
            socket.connect(warehouse, TIMEOUT_MILLIS);
            socket.setSoTimeout(TIMEOUT_MILLIS);
            return socket.getInputStream().read();
        }
    }
}
