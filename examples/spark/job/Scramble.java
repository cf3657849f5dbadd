package job;

import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.util.LongAccumulator;

/** A costly user-defined function that counts its own calls. */
public final class Scramble implements UDF1<Long, Long> {
    private static final long serialVersionUID = 1;
    private static final int STEPS = 4_000;

    private final LongAccumulator calls;

    Scramble(LongAccumulator calls) {
        this.calls = calls;
    }

    @Override
    public Long call(Long seed) {
        calls.add(1);
        long x = seed | 1;
        for (int i = 0; i < STEPS; i++) {
            x ^= x << 13;
            x ^= x >>> 7;
            x ^= x << 17;
        }
        return x & 0xffff;
    }
}
