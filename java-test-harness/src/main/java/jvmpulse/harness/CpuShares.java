package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Burns CPU in two methods, and prints the nanoseconds of thread CPU time that each took. */
public final class CpuShares {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final int POOL_THREADS = 3;
    private static volatile long sink = 1;

    private CpuShares() {}

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(POOL_THREADS);
        List<Future<Long>> shares = new ArrayList<>();
        for (int i = 0; i < POOL_THREADS; i++) {
            shares.add(pool.submit(CpuShares::heavy));
        }
        pool.shutdown();
        System.out.println("light=" + light());
        rest();
        long heavy = 0;
        for (Future<Long> share : shares) {
            heavy += share.get();
        }
        System.out.println("heavy=" + heavy);
    }

    private static long heavy() {
        return burn(600_000_000L);
    }

    private static long light() {
        return burn(900_000_000L);
    }

    private static void rest() throws InterruptedException {
        Thread.sleep(500);
    }

    private static long burn(long nanos) {
        long start = THREADS.getCurrentThreadCpuTime();
        long used;
        do {
            sink = scramble(sink);
            used = THREADS.getCurrentThreadCpuTime() - start;
        } while (used < nanos);
        return used;
    }

    /** About a millisecond of plain arithmetic. */
    static long scramble(long seed) {
        long state = seed;
        for (int i = 0; i < 500_000; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
            state ^= state << 17;
        }
        return state;
    }
}
