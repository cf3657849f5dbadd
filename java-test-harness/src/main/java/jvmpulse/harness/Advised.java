package jvmpulse.harness;

import java.util.Arrays;
import java.util.StringJoiner;

/**
 * Calls the methods of Subject, which a test has given advice, and prints what they and the advice
 * saw: once with advice that works, and once with advice that throws.
 */
public final class Advised {
    private static StringJoiner seen;
    private static boolean failing;

    private Advised() {}

    public static final class Subject {
        Subject(int number) {
            if (number < 0) {
                throw new IllegalArgumentException("negative");
            }
        }

        double halve(long number) {
            while (number > 10) {
                number /= 2; // The exit's advice is to get the argument as it came.
            }
            return number / 2.0;
        }

        static Object lockAndCatch(Object text) {
            try {
                synchronized (text) {
                    return Integer.valueOf((String) text);
                }
            } catch (RuntimeException e) {
                return e.getClass().getSimpleName();
            }
        }

        void fail() {
            throw new IllegalStateException("own");
        }
    }

    public static void main(String[] args) {
        for (boolean fails : new boolean[] {false, true}) {
            failing = fails;
            for (int i = Integer.parseInt(args[0]); i > 0; i--) {
                seen = new StringJoiner(" ");
                callAll();
            }
            System.out.println((fails ? "failing=" : "working=") + seen);
        }
    }

    private static void callAll() {
        Subject subject = new Subject(1);
        seen.add("->" + subject.halve(40));
        seen.add("->" + Subject.lockAndCatch("7"));
        seen.add("->" + Subject.lockAndCatch("x"));
        try {
            subject.fail();
        } catch (IllegalStateException e) {
            seen.add("->" + e.getMessage() + "@" + e.getStackTrace()[0].getMethodName());
        }
    }

    private static String note(Object... operands) {
        if (failing) {
            throw new UnsupportedOperationException("advice");
        }
        for (int i = 0; i < operands.length; i++) {
            Object operand = operands[i];
            operands[i] =
                operand instanceof Throwable ? ((Throwable) operand).getMessage() : operand;
            operands[i] = operand instanceof Subject ? "this" : operands[i];
        }
        seen.add(Arrays.toString(operands).replace(" ", ""));
        return "value";
    }

    public static Object enter(int number) {
        return note(number);
    }

    public static Object enter(Object selfOrArgument) {
        return note(selfOrArgument);
    }

    public static Object enter(Object self, long number) {
        return note(self, number);
    }

    public static void exit(Object self, int number, Object value, Object thrown) {
        note(self, number, value, thrown);
    }

    public static void exit(Object self, long number, Object value, double result, Object thrown) {
        note(self, number, value, result, thrown);
    }

    public static void exit(Object text, Object value, Object result, Object thrown) {
        note(text, value, result, thrown);
    }

    public static void exit(Object self, Object value, Object thrown) {
        note(self, value, thrown);
    }
}
