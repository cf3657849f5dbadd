package jvmpulse.harness.spring;

import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** A rare slow path beside a usual one that takes six times as long in all, and odd requests. */
@RestController
public class Orders {
    private static final int RARE = 60;
    static volatile Object sink;

    private final AtomicInteger orders = new AtomicInteger();

    @GetMapping("/order/{id}")
    public String order() {
        usualPath();
        if (orders.incrementAndGet() % RARE != 0) {
            return "usual";
        }
        rarePath();
        return "rare";
    }

    private static void usualPath() {
        Measured.sleep("usualPath", 20);
    }

    private static void rarePath() {
        Measured.sleep("rarePath", 200);
    }

    @PostMapping("/order/{id}")
    public String place() {
        return "placed";
    }

    @GetMapping("/filtered/{id}")
    public String filtered() {
        return "filtered";
    }

    /** Uses 20 ms on a core, if it gets one, and allocates 4 MB. */
    @GetMapping("/work")
    public String work() {
        for (int i = 0; i < 64; i++) {
            sink = new byte[65536];
        }
        long start = System.nanoTime();
        while (System.nanoTime() - start < 20_000_000) {
        }
        return "worked";
    }

    @GetMapping("/parse")
    public String parse() {
        for (int i = 0; i < 10; i++) {
            try {
                sink = Integer.parseInt("none");
            } catch (NumberFormatException expected) {
                Measured.add("parseFailures", 1);
            }
        }
        return "parsed";
    }

    @GetMapping("/fail/{id}")
    public String fail() {
        throw new UnsupportedOperationException("planted");
    }

    /** The container's thread is let go, and a second dispatch writes the answer. */
    @GetMapping("/async/{id}")
    public Callable<String> async() {
        return Orders::asyncWork;
    }

    private static String asyncWork() {
        Measured.sleep("asyncWork", 100);
        return "later";
    }

    @GetMapping("/handoff")
    public String handOff() {
        return CompletableFuture.supplyAsync(Orders::handedWork, task -> new Thread(task).start())
            .join();
    }

    private static String handedWork() {
        Measured.sleep("handedWork", 100);
        return "handed";
    }
}
