package shop;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The contended lock: one monitor for every item, held during a slow write. */
final class Inventory {
    static final int ITEMS = 100;

    private final long[] reserved = new long[ITEMS];

    void reserve(int item) {
        synchronized (this) {
            reserved[item]++;
            writeJournal();
        }
    }

    /** Stands in for a disk or a database. */
    private static void writeJournal() {
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
    }
}
