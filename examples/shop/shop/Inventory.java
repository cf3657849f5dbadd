package shop;

import java.util.Arrays;

/** The contended lock: reserve() does the waiting, and recount() is to blame. */
final class Inventory {
    static final int ITEMS = 100;

    private final long[] reserved = new long[ITEMS];

    void reserve(int item) {
        synchronized (this) {
            reserved[item]++;
        }
    }

    void recount() {
        synchronized (this) {
            Arrays.fill(reserved, 0);
            writeJournal();
        }
    }

    private static void writeJournal() {
        Delay.millis(250);
    }
}
