package jvmpulse.sealed;

/** Makes 177 calls inside a named module. */
public final class Main {
    private Main() {}

    private static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    public static void main(String[] args) {
        System.out.println(Main.class.getModule() + " " + fibonacci(10));
    }
}
