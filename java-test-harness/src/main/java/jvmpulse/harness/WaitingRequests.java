package jvmpulse.harness;

import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Serves its own requests, which wait in various ways, and prints the nanoseconds spent in each
 * way. The argument is `virtual` and the size of a crowd, or `pool` and the milliseconds that it
 * idles.
 */
public final class WaitingRequests {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final int POOL = 20;
    private static final int STAY_MILLIS = 600;
    private static final Object HELD = new Object();
    private static final Map<String, Long> SPENT = new ConcurrentHashMap<>();
    private static HttpServer server;
    private static volatile long sink = 1;

    private interface Stay {
        void run() throws Exception;
    }

    private WaitingRequests() {}

    public static void main(String[] args) throws Exception {
        server = HttpServer.create(new InetSocketAddress(LOOPBACK, 0), 4096);
        route("quick", () -> {});
        if (args[0].equals("virtual")) {
            serveOnVirtualThreads(Integer.parseInt(args[1]));
        } else {
            serveAfterIdling(Integer.parseInt(args[1]));
        }
        Thread.sleep(100); /* A request ends after its answer. */
        SPENT.forEach((name, nanos) -> System.out.println(name + "=" + nanos));
        System.exit(0);
    }

    private static void serveAfterIdling(int idleMillis) throws Exception {
        route("nap", () -> sleep(200));
        start(Executors.newFixedThreadPool(POOL));
        for (int i = 0; i < 10; i++) {
            await(send("quick", POOL));
        }
        Thread.sleep(idleMillis);
        /* Each goes to the thread that has idled for longest. */
        List<Socket> clients = new ArrayList<>();
        for (int i = 0; i < POOL; i++) {
            clients.addAll(send("nap", 1));
            Thread.sleep(130);
        }
        await(clients);
    }

    private static void serveOnVirtualThreads(int crowd) throws Exception {
        ServerSocket silent = new ServerSocket(0, 100, LOOPBACK);
        System.out.println("peer=127.0.0.1:" + silent.getLocalPort());
        route("sleep", () -> sleep(STAY_MILLIS));
        route("read", () -> read(silent, STAY_MILLIS));
        route("warm", () -> read(silent, 1));
        route("enter", WaitingRequests::enter);
        route("await", WaitingRequests::await);
        route("compute", WaitingRequests::compute);
        route("crowd", () -> sleep(4 * STAY_MILLIS));
        ExecutorService threads =
            (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        threads.submit(WaitingRequests::decoy);
        start(threads);
        await(send("warm", 1));

        List<Socket> clients = new ArrayList<>();
        synchronized (HELD) {
            for (String name : new String[] {"sleep", "read", "enter", "await"}) {
                clients.addAll(send(name, 2));
            }
            Thread.sleep(STAY_MILLIS);
        }
        await(clients);
        await(send("compute", 1));
        await(send("crowd", crowd));
        silent.close();
    }

    private static void start(ExecutorService threads) {
        server.setExecutor(threads);
        server.start();
    }

    private static void route(String name, Stay stay) {
        server.createContext("/" + name, exchange -> {
            long start = System.nanoTime();
            try {
                stay.run();
            } catch (Exception failure) {
                throw new IOException(failure);
            }
            SPENT.merge(name, System.nanoTime() - start, Long::sum);
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
    }

    private static List<Socket> send(String name, int count) throws IOException {
        String request = "GET /" + name + " HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n";
        List<Socket> clients = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            Socket client = new Socket(LOOPBACK, server.getAddress().getPort());
            client.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
            clients.add(client);
        }
        return clients;
    }

    private static void await(List<Socket> clients) throws IOException {
        for (Socket client : clients) {
            String status =
                new BufferedReader(new InputStreamReader(client.getInputStream())).readLine();
            if (!status.contains("204")) {
                throw new IOException(status);
            }
            client.close();
        }
    }

    private static Object decoy() throws InterruptedException {
        TimeUnit.HOURS.sleep(1);
        return null;
    }

    private static void sleep(int millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    private static void read(ServerSocket silent, int millis) throws IOException {
        try (Socket socket = new Socket(LOOPBACK, silent.getLocalPort())) {
            socket.setSoTimeout(millis);
            sink = socket.getInputStream().read();
        } catch (SocketTimeoutException expected) {
            sink = 1;
        }
    }

    private static void enter() {
        synchronized (HELD) {
            sink = 1;
        }
    }

    private static void await() throws InterruptedException {
        Object signal = new Object();
        synchronized (signal) {
            signal.wait(STAY_MILLIS);
        }
    }

    /** It is on a carrier for half of the time. */
    private static void compute() throws InterruptedException {
        for (int i = 0; i < 10; i++) {
            long start = System.nanoTime();
            while (System.nanoTime() - start < 30_000_000) {
                sink = CpuShares.scramble(sink);
            }
            Thread.sleep(30);
        }
    }
}
