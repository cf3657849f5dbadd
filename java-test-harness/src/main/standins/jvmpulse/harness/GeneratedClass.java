package jvmpulse.harness;

import java.util.function.Supplier;
import org.apache.spark.sql.execution.BufferedRowIterator;

/** Has the shape of the classes that Spark generates. */
public final class GeneratedClass implements Supplier<Object> {
    static volatile Object sink;

    @Override
    public Object get() {
        return new Rows();
    }

    static final class Rows extends BufferedRowIterator {
        @Override
        public void processNext() {
            for (int i = 0; i < 10_000; i++) {
                sink = new byte[256];
            }
        }
    }
}
