package shop;

/** The hot method: it tries every pair of coupons, on every request. */
final class Pricing {
    private static final int COUPONS = 2500;

    private Pricing() {}

    static long bestPrice(int item) {
        long listPrice = 5000 + 37L * item;
        long best = listPrice;
        for (int first = 1; first <= COUPONS; first++) {
            for (int second = 1; second < first; second++) {
                best = Math.min(best, listPrice - listPrice * first % (first + second));
            }
        }
        return best;
    }
}
