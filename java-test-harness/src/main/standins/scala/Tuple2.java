package scala;

/** Has the first field of Scala's pair. */
public final class Tuple2 {
    public final Object _1;

    public Tuple2(Object first) {
        _1 = first;
    }
}
