package jvmpulse.harness;

import java.io.Closeable;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketTimeoutException;
import java.net.StandardProtocolFamily;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;

/**
 * Blocks one thread in each sort of I/O, on a silent server or a pipe of its own, and prints each
 * thread's peer by its name. Then it blocks more threads on more servers than the agent tells
 * apart.
 */
public final class Peers {
    private static final int STAY_MILLIS = 700;
    private static final int NEVER = 600_000;
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final List<Closeable> OPEN = new ArrayList<>();

    private Peers() {}

    public static void main(String[] args) throws Exception {
        readSockets();
        connect();
        readAccepted();
        readPipes();
        if (!System.getProperty("java.specification.version").matches("1\\.8|11")) {
            readUnixSocket();
        }
        block("selects", () -> Selector.open().select());
        block("accepts", listen(LOOPBACK, 1)::accept);
        Thread.sleep(STAY_MILLIS);
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Socket socket = new Socket(LOOPBACK, listen(LOOPBACK, 1).getLocalPort());
            block("crowd", socket.getInputStream()::read);
        }
        Thread.sleep(STAY_MILLIS);
        System.exit(0);
    }

    private static void readSockets() throws Exception {
        block("plain", new Socket(LOOPBACK, serverFor("plain")).getInputStream()::read);

        Socket timed = new Socket(LOOPBACK, serverFor("timed"));
        timed.setSoTimeout(NEVER);
        block("timed", timed.getInputStream()::read);

        SocketChannel channel =
            SocketChannel.open(new InetSocketAddress(LOOPBACK, serverFor("channel")));
        block("channel", () -> channel.read(ByteBuffer.allocate(1)));

        Socket writer = new Socket(LOOPBACK, serverFor("writes"));
        writer.setSendBufferSize(4096);
        block("writes", () -> {
            writer.getOutputStream().write(new byte[16 << 20]);
            return null;
        });

        SSLSocket secure =
            (SSLSocket) SSLSocketFactory.getDefault().createSocket(LOOPBACK, serverFor("secure"));
        block("secure", secure.getInputStream()::read);

        InetAddress six = InetAddress.getByName("::1");
        int port = listen(six, 1).getLocalPort();
        System.out.println("six=[::1]:" + port);
        block("six", new Socket(six, port).getInputStream()::read);
    }

    /** The kernel does not answer for a server whose queue is full. */
    private static void connect() throws Exception {
        SocketAddress full =
            new InetSocketAddress(LOOPBACK, serverFor("connects", "connectsTimed"));
        try {
            for (int i = 0; i < 10; i++) {
                Socket queued = new Socket();
                OPEN.add(queued);
                queued.connect(full, 100);
            }
        } catch (SocketTimeoutException expected) {
            block("connects", () -> SocketChannel.open(full));
            block("connectsTimed", () -> {
                new Socket().connect(full, NEVER);
                return null;
            });
        }
    }

    private static void readAccepted() throws IOException {
        ServerSocket server = listen(LOOPBACK, 10);
        for (int i = 0; i < 5; i++) {
            OPEN.add(new Socket(LOOPBACK, server.getLocalPort()));
            block("serves", server.accept().getInputStream()::read);
        }
    }

    private static void readPipes() throws Exception {
        for (int i = 0; i < 3; i++) {
            block("file", pipe("part-" + i + "-" + UUID.randomUUID() + ".log")::read);
        }
        /* The read goes on after the close, and the descriptor passes to something else. */
        int port = listen(LOOPBACK, 10).getLocalPort();
        for (int i = 0; i < 6; i++) {
            FileInputStream closed = pipe("closed-" + i);
            block("closed", closed::read);
            Thread.sleep(5);
            closed.close();
            OPEN.add(i % 2 == 0 ? new Socket(LOOPBACK, port) : new RandomAccessFile("decoy", "rw"));
        }
    }

    private static void readUnixSocket() throws Exception {
        SocketAddress address = (SocketAddress) Class.forName("java.net.UnixDomainSocketAddress")
                                    .getMethod("of", String.class)
                                    .invoke(null, "db.sock");
        ServerSocketChannel server =
            (ServerSocketChannel)
                ServerSocketChannel.class.getMethod("open", java.net.ProtocolFamily.class)
                    .invoke(null, StandardProtocolFamily.valueOf("UNIX"));
        OPEN.add(server.bind(address));
        SocketChannel client = SocketChannel.open(address);
        for (SocketChannel end : new SocketChannel[] {client, server.accept()}) {
            block("unix", () -> end.read(ByteBuffer.allocate(1)));
        }
    }

    private static FileInputStream pipe(String name) throws Exception {
        new ProcessBuilder("mkfifo", name).start().waitFor();
        OPEN.add(new RandomAccessFile(name, "rw"));
        return new FileInputStream(name);
    }

    private static ServerSocket listen(InetAddress address, int backlog) throws IOException {
        ServerSocket server = new ServerSocket(0, backlog, address);
        OPEN.add(server);
        return server;
    }

    private static int serverFor(String... threads) throws IOException {
        int port = listen(LOOPBACK, 1).getLocalPort();
        for (String thread : threads) {
            System.out.println(thread + "=127.0.0.1:" + port);
        }
        return port;
    }

    private static void block(String thread, Callable<?> call) {
        Tasks.start(thread, call);
    }
}
