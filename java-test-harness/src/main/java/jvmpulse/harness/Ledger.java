package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * Does what each line of input says. "call N" calls {@code post} that often, over about N
 * milliseconds, and prints the calls so far; "hold N" keeps N more MiB of heap.
 */
public final class Ledger {
    private static final int CHUNK_BYTES = 64 << 10;
    private static final int CHUNKS_PER_MIB = (1 << 20) / CHUNK_BYTES;
    private static final List<byte[]> HELD = new ArrayList<>();
    private static long calls;

    private Ledger() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            int amount = Integer.parseInt(line.split(" ")[1]);
            if (line.startsWith("hold")) {
                hold(amount);
            } else {
                call(amount);
            }
        }
    }

    private static void hold(int mebibytes) {
        for (int i = 0; i < mebibytes * CHUNKS_PER_MIB; i++) {
            HELD.add(new byte[CHUNK_BYTES]);
        }
    }

    private static void call(int count) throws InterruptedException {
        for (int i = 0; i < count; i++) {
            post();
            Thread.sleep(1);
        }
        System.out.println("calls=" + calls);
    }

    private static void post() {
        calls++;
    }
}
