package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/**
 * Serves customers on demand. Each line of input is "LABEL COUNT": it serves that many, and prints
 * under the label how long they took and how many bytes their receipts hold.
 */
public final class Counter {
    private static final String[] CUSTOMERS = {"alice", "alice", "alice", "<b>\"bob\"</b>\n=1"};
    private static final int RECEIPT_BYTES = 4096;
    private static final int RECEIPTS = 256;
    private static final long SERVICE_NANOS = 10_000_000;
    private static volatile Object kept;

    private Counter() {}

    public static void main(String[] args) throws IOException {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            int count = Integer.parseInt(words[1]);
            long nanos = 0;
            for (int i = 0; i < count; i++) {
                greet(CUSTOMERS[i % CUSTOMERS.length]);
                nanos += serve();
            }
            System.out.println(words[0] + ".bytes=" + (long) count * RECEIPTS * RECEIPT_BYTES);
            System.out.println(words[0] + ".nanos=" + nanos);
        }
    }

    private static void greet(String customer) {
        kept = customer;
    }

    private static long serve() {
        long start = System.nanoTime();
        for (int i = 0; i < RECEIPTS; i++) {
            kept = new byte[RECEIPT_BYTES];
        }
        long nanos;
        do {
            nanos = System.nanoTime() - start;
        } while (nanos < SERVICE_NANOS);
        return nanos;
    }
}
