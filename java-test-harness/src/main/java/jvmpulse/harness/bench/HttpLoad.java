package jvmpulse.harness.bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Keeps a few connections to HttpService's port busy for a fixed time, and prints what it saw. */
public final class HttpLoad {
    private static final int CONNECTIONS = 4;
    private static final long WARM_UP_NANOS = 5_000_000_000L;
    /** As long as a profiler's window, so that the end of one falls within it. */
    private static final long MEASURED_NANOS = 10_000_000_000L;

    private HttpLoad() {}

    public static void main(String[] args) throws Exception {
        long start = System.nanoTime() + WARM_UP_NANOS;
        Callable<List<Long>> client = () -> ask(Integer.parseInt(args[0]), start);
        ExecutorService pool = Executors.newFixedThreadPool(CONNECTIONS);
        List<Future<List<Long>>> results = pool.invokeAll(Collections.nCopies(CONNECTIONS, client));
        pool.shutdown();
        List<Long> latencies = new ArrayList<>();
        for (Future<List<Long>> result : results) {
            latencies.addAll(result.get());
        }
        Collections.sort(latencies);
        System.out.println("requestsPerSecond=" + latencies.size() * 1e9 / MEASURED_NANOS);
        System.out.println("p99Nanos=" + latencies.get(latencies.size() * 99 / 100));
    }

    private static List<Long> ask(int port, long start) throws IOException {
        List<Long> latencies = new ArrayList<>();
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            socket.setSoTimeout(10_000);
            BufferedReader in = new BufferedReader(
                new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
            for (long sent; (sent = System.nanoTime()) < start + MEASURED_NANOS;) {
                String request = "GET /" + sent + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
                socket.getOutputStream().write(request.getBytes(StandardCharsets.UTF_8));
                readReply(in);
                if (sent >= start) {
                    latencies.add(System.nanoTime() - sent);
                }
            }
        }
        return latencies;
    }

    /** The body is one line. */
    private static void readReply(BufferedReader in) throws IOException {
        String line = in.readLine();
        if (!"HTTP/1.1 200 OK".equals(line)) {
            throw new IOException("the service answered " + line);
        }
        while (!line.isEmpty()) {
            line = in.readLine();
        }
        in.readLine();
    }
}
