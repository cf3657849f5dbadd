package shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** The slow peer. It stands in for another service, and answers on loopback after 300 ms. */
final class Warehouse {
    static final int IN_STOCK = 42;

    private Warehouse() {}

    static InetSocketAddress start() throws IOException {
        ServerSocket server = new ServerSocket(0, 0, InetAddress.getLoopbackAddress());
        new Thread(() -> serve(server), "warehouse").start();
        System.out.println("the warehouse is on port " + server.getLocalPort());
        return new InetSocketAddress(server.getInetAddress(), server.getLocalPort());
    }

    private static void serve(ServerSocket server) {
        while (true) {
            try (Socket caller = server.accept()) {
                Delay.millis(300);
                caller.getOutputStream().write(IN_STOCK);
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
