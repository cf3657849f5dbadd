package jvmpulse.harness.spring;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** One method asks a slow server and a quick one, so only the peer tells the waits apart. */
@RestController
public class Peers {
    private final int slow = serve("slowPeer", 100);
    private final int quick = serve("quickPeer", 5);

    public Peers() throws IOException {}

    @GetMapping("/peers")
    public void askBoth() throws IOException {
        ask("quickPeerWait", quick);
        ask("slowPeerWait", slow);
    }

    private static void ask(String name, int port) throws IOException {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            long start = System.nanoTime();
            socket.getInputStream().read();
            Measured.since(name, start);
        }
    }

    /** Closes each connection after `millis`, one at a time. */
    private static int serve(String name, long millis) throws IOException {
        ServerSocket server = new ServerSocket(0, 100, InetAddress.getLoopbackAddress());
        Thread thread = new Thread(() -> {
            try {
                while (true) {
                    Socket client = server.accept();
                    Measured.sleep(name, millis);
                    client.close();
                }
            } catch (IOException e) {
                e.printStackTrace();
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        Measured.add(name + "Port", server.getLocalPort());
        return server.getLocalPort();
    }
}
