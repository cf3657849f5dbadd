package jvmpulse.harness.shapes;

/** Code that is valid in a class file of any version. {@link Generator} adds to it. */
public final class Classic extends Exception {
    private static final long serialVersionUID = 1;
    private static final int[] PRIMES = {2, 3, 5, 7};

    public Classic(int n) {
        super(n % 2 == 0 ? "even" : new String("odd"));
        if (n == 3) {
            throw new IllegalArgumentException(getMessage());
        }
    }

    public static int construct(int n) {
        return new Classic(n).locked(n);
    }

    private synchronized int locked(int n) {
        return Thread.holdsLock(this) ? PRIMES[n] / n : -1;
    }

    public static int switches(int n) {
        switch (n) {
            case 0:
                return 10;
            case 1:
                return 11;
            case 2:
                break;
            default:
                n *= 1000;
        }
        switch (n) {
            case 2:
                return 12;
            case 3000:
                return 13;
            default:
                throw new IllegalStateException();
        }
    }
}
