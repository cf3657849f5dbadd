package jvmpulse.harness.hostile;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.Random;
import java.util.function.LongUnaryOperator;

/** Has code compiled and thrown away: by an untaken branch, and from another thread as it runs. */
final class Deoptimisation implements Hazard {
    private static final MutableCallSite SITE = new MutableCallSite(constant(1));
    private static final MethodHandle TARGET = SITE.dynamicInvoker();

    @Override
    public void round(Random random) throws Exception {
        Thread caller = new Thread(Deoptimisation::callUntilZero, "deoptimised");
        SITE.setTarget(constant(1));
        caller.start();
        for (int i = 0; i < 4; i++) {
            LongUnaryOperator fresh = new Generator().next();
            for (int call = 0; call < 20_000; call++) {
                fresh.applyAsLong(random.nextInt(200));
            }
            Hazard.require(fresh.applyAsLong(-7) == 7, "the result after an uncommon trap");
            SITE.setTarget(constant(i + 2));
        }
        SITE.setTarget(constant(0));
        MutableCallSite.syncAll(new MutableCallSite[] {SITE});
        caller.join();
    }

    private static MethodHandle constant(int value) {
        return MethodHandles.constant(int.class, value);
    }

    private static void callUntilZero() {
        while (descend(20) != 0) {
            Thread.yield();
        }
    }

    private static int descend(int depth) {
        try {
            int sum = 0;
            for (int i = 0; i < 500; i++) {
                sum += (int) TARGET.invokeExact();
            }
            return depth == 0 ? sum : sum + descend(depth - 1);
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
    }
}
