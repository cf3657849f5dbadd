package jvmpulse.harness.hostile;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.LongUnaryOperator;

/**
 * Runs classes hot, drops them, and at once has concurrent marking unload them. A profiler then
 * holds fresh samples of methods whose class is dead but not yet gone. Asking JVMTI for that class
 * yields a handle that the marking does not know of (JDK-8339725).
 *
 * <p>Needs ExplicitGCInvokesConcurrent. A collector that never marks concurrently, such as
 * Parallel, unloads the classes in full collections.
 */
final class ConcurrentUnloading implements Hazard {
    private static final int CLASSES_PER_LOADER = 40;

    /** Loaded one collection ahead, so that it is in the old generation when it is dropped. */
    private List<LongUnaryOperator> next = load();

    ConcurrentUnloading() throws ReflectiveOperationException {}

    @Override
    public void round(Random random) throws Exception {
        runAndDrop(random);
        System.gc();
    }

    private void runAndDrop(Random random) throws ReflectiveOperationException {
        List<LongUnaryOperator> current = next;
        next = load();
        for (int i = 0; i < current.size(); i++) {
            // All run long enough to be sampled, and a few often enough to be compiled.
            for (int call = i % 10 == 0 ? 2000 : 20; call > 0; call--) {
                long steps = random.nextInt(1000);
                Hazard.require(current.get(i).applyAsLong(steps) == steps, "a hot class's result");
            }
        }
    }

    private static List<LongUnaryOperator> load() throws ReflectiveOperationException {
        Generator generator = new Generator();
        List<LongUnaryOperator> instances = new ArrayList<>();
        while (instances.size() < CLASSES_PER_LOADER) {
            instances.add(generator.next());
        }
        return instances;
    }
}
