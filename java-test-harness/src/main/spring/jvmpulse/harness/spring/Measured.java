package jvmpulse.harness.spring;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;

/** Totals by name: nanoseconds, unless the name says otherwise. */
final class Measured {
    private static final Map<String, LongAdder> TOTALS = new ConcurrentHashMap<>();

    private Measured() {}

    static void add(String name, long amount) {
        LongAdder total = TOTALS.get(name);
        (total != null ? total : TOTALS.computeIfAbsent(name, key -> new LongAdder())).add(amount);
    }

    static void since(String name, long start) {
        add(name, System.nanoTime() - start);
    }

    static void sleep(String name, long millis) {
        long start = System.nanoTime();
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        since(name, start);
    }

    static void print() {
        TOTALS.forEach((name, total) -> System.out.println(name + "=" + total));
    }
}
