package scala;

public final class Enumeration {
    public static final class Value {
        private final int i;

        public Value(int id) {
            i = id;
        }
    }
}
