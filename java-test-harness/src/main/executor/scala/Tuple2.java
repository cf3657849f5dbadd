package scala;

public final class Tuple2 {
    private final Object _2;

    /** The second member is Some(value). */
    public Tuple2(Object value) {
        _2 = new Some(value);
    }

    private static final class Some {
        private final Object value;

        Some(Object value) {
            this.value = value;
        }
    }
}
