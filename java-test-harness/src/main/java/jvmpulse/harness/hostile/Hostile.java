package jvmpulse.harness.hostile;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Usage: Hostile SEED HAZARD... Runs each hazard on a thread of its own until the input ends. Each
 * line of input is answered with the rounds that each has finished, and then the answer's number.
 */
public final class Hostile {
    private static volatile boolean stopping;

    private Hostile() {}

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        List<Thread> threads = new ArrayList<>();
        Map<String, AtomicLong> rounds = new TreeMap<>();
        for (int i = 1; i < args.length; i++) {
            Class<?> type = Class.forName(Hostile.class.getPackage().getName() + "." + args[i]);
            Hazard hazard = (Hazard) type.getDeclaredConstructor().newInstance();
            Random random = new Random(Long.parseLong(args[0]) + i);
            AtomicLong finished = rounds.computeIfAbsent(args[i], name -> new AtomicLong());
            threads.add(new Thread(() -> repeat(hazard, random, finished), args[i]));
        }
        threads.forEach(Thread::start);
        for (int answer = 1; System.in.read() >= 0; answer++) {
            report(rounds);
            System.out.println("answer " + answer + ".");
        }
        stopping = true;
        for (Thread thread : threads) {
            thread.join();
        }
        report(rounds);
    }

    private static void report(Map<String, AtomicLong> rounds) {
        rounds.forEach((name, finished) -> System.out.println(name + "=" + finished));
    }

    private static void repeat(Hazard hazard, Random random, AtomicLong finished) {
        try {
            while (!stopping) {
                hazard.round(random);
                finished.incrementAndGet();
            }
        } catch (Exception failure) {
            throw new AssertionError(failure);
        }
    }
}
