package jvmpulse.harness.hostile;

import java.util.Random;

/** Something that programs do and that has crashed or hung profilers. */
interface Hazard {
    /** Does it for a fraction of a second, and throws if the JVM gave a wrong answer. */
    void round(Random random) throws Exception;

    static void require(boolean condition, String what) {
        if (!condition) {
            throw new AssertionError(what);
        }
    }
}
