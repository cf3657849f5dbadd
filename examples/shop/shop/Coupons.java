package shop;

/** The exception that no log shows: it tells a word from a number by failing to parse it. */
final class Coupons {
    private static final long NAMED_COUPON_CENTS = 500;

    private Coupons() {}

    static long discount(String code) {
        try {
            return Long.parseLong(code);
        } catch (NumberFormatException notAnAmount) {
            return NAMED_COUPON_CENTS;
        }
    }
}
