package jvmpulse.harness.hostile;

import com.sun.net.httpserver.HttpExchange;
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
import java.util.Random;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Requests that wait briefly at every depth, for sockets whose descriptors are reused at once. On
 * virtual threads, where the JDK has them, their frames thaw and move while the agent reads them.
 */
final class BlockingRequests implements Hazard {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final byte[] REQUEST =
        "GET /wait HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n".getBytes(
            StandardCharsets.US_ASCII);
    private static final Object SHARED = new Object();
    private final HttpServer server;

    BlockingRequests() throws Exception {
        server = HttpServer.create(new InetSocketAddress(LOOPBACK, 0), 100);
        server.createContext("/wait", BlockingRequests::serve);
        server.setExecutor(threads());
        /* The server's own threads are daemons only if their parent is. */
        Thread starter = new Thread(server::start);
        starter.setDaemon(true);
        starter.start();
        starter.join();
    }

    @Override
    public void round(Random random) throws IOException {
        Socket[] clients = new Socket[8];
        for (int i = 0; i < clients.length; i++) {
            clients[i] = connect(server.getAddress().getPort());
            clients[i].getOutputStream().write(REQUEST);
        }
        for (Socket client : clients) {
            String status =
                new BufferedReader(new InputStreamReader(client.getInputStream())).readLine();
            Hazard.require(status.contains("204"), status);
            client.close();
        }
    }

    private static Executor threads() throws ReflectiveOperationException {
        try {
            return (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        } catch (NoSuchMethodException old) {
            return Executors.newCachedThreadPool(task -> {
                Thread thread = new Thread(task);
                thread.setDaemon(true);
                return thread;
            });
        }
    }

    /** It leaves no port in TIME_WAIT, of which a soak would run out. */
    private static Socket connect(int port) throws IOException {
        Socket socket = new Socket(LOOPBACK, port);
        socket.setSoLinger(true, 0);
        return socket;
    }

    private static void serve(HttpExchange exchange) throws IOException {
        try {
            descend(ThreadLocalRandom.current().nextInt(200));
        } catch (InterruptedException unexpected) {
            throw new IOException(unexpected);
        }
        exchange.sendResponseHeaders(204, -1);
        exchange.close();
    }

    private static void descend(int depth) throws IOException, InterruptedException {
        if (depth > 0) {
            descend(depth - 1);
        }
        switch (ThreadLocalRandom.current().nextInt(60)) {
            case 0:
                Thread.sleep(2);
                break;
            case 1:
                synchronized (SHARED) {
                    SHARED.wait(1);
                }
                break;
            case 2:
                readInVain();
                break;
            case 3:
                Thread.yield();
                break;
            default:
                break;
        }
    }

    private static void readInVain() throws IOException {
        try (ServerSocket silent = new ServerSocket(0, 1, LOOPBACK);
             Socket socket = connect(silent.getLocalPort())) {
            socket.setSoTimeout(3);
            socket.getInputStream().read();
            Hazard.require(false, "the read times out");
        } catch (SocketTimeoutException expected) {
            return;
        }
    }
}
