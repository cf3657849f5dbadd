package shop;

/** The allocation site: it copies the whole receipt to add each line. */
final class Receipts {
    private static final int LINES = 200;

    private Receipts() {}

    static String render(int item, long cents) {
        String receipt = "Item " + item + " costs " + cents + " cents.\n";
        for (int line = 1; line <= LINES; line++) {
            receipt = receipt.concat("Terms and conditions, clause " + line + "\n");
        }
        return receipt;
    }
}
