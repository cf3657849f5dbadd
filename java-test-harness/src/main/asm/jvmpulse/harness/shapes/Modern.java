package jvmpulse.harness.shapes;

/** Code that needs class version 52. */
public interface Modern {
    int divisor();

    default int divide(int n) {
        return n / divisor();
    }

    static int throughLambda(int n) {
        Modern modern = () -> 6 / (n - 1);
        return modern.divide(100);
    }
}
