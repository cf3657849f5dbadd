package java.lang;

/** Lets a JVM start from a java.base whose every method has probes. */
public final class IdleProbe {
    private IdleProbe() {}

    public static long enter() {
        return 0;
    }

    public static void returned(long start, int id) {}

    public static void threw(long start, int id) {}
}
