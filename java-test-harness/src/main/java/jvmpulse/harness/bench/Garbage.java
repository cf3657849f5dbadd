package jvmpulse.harness.bench;

import java.util.ArrayList;
import java.util.List;

/** Makes as many short-lived lists of small objects as the argument says, and nothing else. */
public final class Garbage {
    private static final Object[] RECENT = new Object[256];

    private Garbage() {}

    public static void main(String[] args) {
        long start = System.nanoTime();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            RECENT[i % RECENT.length] = row(i);
        }
        System.out.println("workNanos=" + (System.nanoTime() - start));
    }

    private static List<Object> row(int number) {
        List<Object> row = new ArrayList<>();
        row.add(Long.valueOf(number));
        row.add(Integer.toString(number));
        row.add(new byte[16 + number % 256]);
        return row;
    }
}
