package shop;

/** Stands in for a disk, a database or a person. */
final class Delay {
    private Delay() {}

    static void millis(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
