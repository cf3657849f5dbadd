package scoring;

import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * A job with one bottleneck. "score" is CPU-bound, so "events" before it is back-pressured and
 * "store" after it is idle.
 */
final class ScoringJob {
    private ScoringJob() {}

    static void submit() throws Exception {
        StreamExecutionEnvironment job = StreamExecutionEnvironment.getExecutionEnvironment();
        // Chained operators would share one task, and one thread.
        job.disableOperatorChaining();
        job.setParallelism(1);
        job.fromSequence(1, Long.MAX_VALUE / 2)
            .name("events")
            .map(new Score())
            .name("score")
            .sinkTo(new DiscardingSink<>())
            .name("store")
            .setParallelism(2);
        job.executeAsync("scoring");
    }

    static final class Score implements MapFunction<Long, Long> {
        private static final long serialVersionUID = 1;
        private static final int ROUNDS = 20_000;

        @Override
        public Long map(Long event) {
            return scramble(event);
        }

        private static long scramble(long bits) {
            for (int round = 0; round < ROUNDS; round++) {
                bits ^= bits << 13;
                bits ^= bits >>> 7;
                bits ^= bits << 17;
            }
            return bits;
        }
    }
}
