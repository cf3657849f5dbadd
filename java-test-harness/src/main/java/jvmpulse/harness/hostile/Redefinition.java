package jvmpulse.harness.hostile;

import java.util.Random;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToIntFunction;

/**
 * Redefines and retransforms a class while one thread runs in it, one naps in it, and one sleeps in
 * it throughout. Their frames become obsolete methods, which the JVM frees once they have returned.
 */
final class Redefinition implements Hazard {
    /** Stands for the stamp in the editions' code, as the operand of a sipush. */
    static final int STAMP = 0x7a5b;

    private static final String[] EDITIONS = {Generator.readClassFile("EditionA"),
        Generator.readClassFile("EditionB").replace("EditionB", "EditionA")};
    private static final int CHANGES_PER_ROUND = 4;
    /** The JVM keeps a little for each change until the class is unloaded. */
    private static final int CHANGES_PER_CLASS = 40;

    private ToIntFunction<Runnable> subject;
    private int stamp = CHANGES_PER_CLASS;
    private volatile boolean changing;

    @Override
    public void round(Random random) throws Exception {
        if (stamp >= CHANGES_PER_CLASS) {
            loadSubject(random);
        }
        Semaphore entered = new Semaphore(0);
        Semaphore released = new Semaphore(0);
        changing = true;
        Thread[] callers = {new Thread(() -> callWhileChanging(() -> {}), "redefined-running"),
            new Thread(() -> callWhileChanging(this::nap), "redefined-napping"),
            new Thread(() -> sleepInside(entered, released), "redefined-sleeping")};
        for (Thread caller : callers) {
            caller.start();
        }
        entered.acquire();
        for (int i = 0; i < CHANGES_PER_ROUND; i++) {
            Thread.sleep(10 + random.nextInt(40));
            change(random);
        }
        changing = false;
        released.release();
        for (Thread caller : callers) {
            caller.join();
        }
    }

    @SuppressWarnings("unchecked")
    private void loadSubject(Random random) throws ReflectiveOperationException {
        stamp = 0;
        subject = (ToIntFunction<Runnable>) new Generator().instantiate(stampedEdition(random));
    }

    private void change(Random random) {
        stamp++;
        byte[] classFile = Generator.bytesOf(stampedEdition(random));
        if (stamp % 2 == 0) {
            Jvmti.redefine(subject.getClass(), classFile);
        } else {
            Jvmti.retransform(subject.getClass(), classFile);
        }
        Hazard.require(subject.applyAsInt(() -> {}) == stamp, "a new call runs the new code");
    }

    private String stampedEdition(Random random) {
        return EDITIONS[random.nextInt(EDITIONS.length)].replace(sipush(STAMP), sipush(stamp));
    }

    private static String sipush(int value) {
        return new String(new char[] {0x11, (char) (value >> 8), (char) (value & 0xff)});
    }

    private void callWhileChanging(Runnable inside) {
        for (int latest = 0; changing;) {
            int seen = subject.applyAsInt(inside);
            Hazard.require(seen >= latest && seen != STAMP, "old code never comes back");
            latest = seen;
        }
    }

    private void nap() {
        LockSupport.parkNanos(3_000_000);
    }

    private void sleepInside(Semaphore entered, Semaphore released) {
        int before = stamp;
        int seen = subject.applyAsInt(() -> {
            entered.release();
            released.acquireUninterruptibly();
        });
        Hazard.require(seen == before, "a call that is under way ends in its old code");
    }
}
