package jvmpulse.harness;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * A slow leak, beside a larger cache and a site that allocates far more and holds it for a while.
 * All three get their buffers from one helper. The arguments are the number of steps, and the
 * milliseconds between them.
 */
public final class HeapLeak {
    private static final int BUFFER_BYTES = 8 << 10;
    private static final int CACHE_BYTES = 128 << 20;
    private static final int LEAK_BYTES = 48 << 20;
    private static final int CHURN_FACTOR = 24;
    static final List<ByteBuffer> cache = new ArrayList<>();
    static final List<ByteBuffer> leaked = new ArrayList<>();
    static final ByteBuffer[] recent = new ByteBuffer[1024];
    private static int rendered;

    private HeapLeak() {}

    public static void main(String[] args) throws InterruptedException {
        int steps = Integer.parseInt(args[0]);
        loadCache();
        System.out.println("loadedMillis=" + System.currentTimeMillis());
        for (int step = 1; step <= steps; step++) {
            while (leaked.size() < (long) LEAK_BYTES / BUFFER_BYTES * step / steps) {
                render();
                remember();
            }
            Thread.sleep(Long.parseLong(args[1]));
        }
        System.out.println("leaked=" + LEAK_BYTES);
    }

    private static void loadCache() {
        while (cache.size() < CACHE_BYTES / BUFFER_BYTES) {
            cache.add(buffer());
        }
    }

    private static void render() {
        for (int i = 0; i < CHURN_FACTOR; i++) {
            recent[rendered++ % recent.length] = buffer();
        }
    }

    private static void remember() {
        leaked.add(buffer());
    }

    private static ByteBuffer buffer() {
        return ByteBuffer.allocate(BUFFER_BYTES);
    }
}
