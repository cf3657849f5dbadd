package scoring;

import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * A job with the operators of ScoringJob, and another bottleneck. "store" waits for a slow archive,
 * and one of its two subtasks gets all events, so "score" and "events" are back-pressured. "notify"
 * also reads the events and waits for a service, but keeps up.
 */
final class ArchivingJob {
    private static final int ROUND_TRIP_MILLIS = 4;
    private static final int EVENTS_PER_WRITE = 80;
    private static final int EVENTS_PER_NOTICE = 200;

    private ArchivingJob() {}

    // Each version of Flink has its own type for the sink's context, so a lambda fits them all.
    @SuppressWarnings("deprecation")
    static void submit() throws Exception {
        StreamExecutionEnvironment job = StreamExecutionEnvironment.getExecutionEnvironment();
        job.disableOperatorChaining();
        job.setParallelism(1);
        DataStream<Long> events = job.fromSequence(1, Long.MAX_VALUE / 2).name("events");
        Sink<Long> archive = context -> new ArchiveWriter();
        events.map(event -> event % 100)
            .name("score")
            .keyBy(score -> "the only customer")
            .sinkTo(archive)
            .name("store")
            .setParallelism(2);
        events.map(new Notify()).name("notify");
        job.executeAsync("archiving");
    }

    static final class ArchiveWriter implements SinkWriter<Long> {
        private long count;

        @Override
        public void write(Long score, Context context) throws InterruptedException {
            if (++count % EVENTS_PER_WRITE == 0) {
                Thread.sleep(ROUND_TRIP_MILLIS);
            }
        }

        @Override
        public void flush(boolean endOfInput) {}

        @Override
        public void close() {}
    }

    static final class Notify implements MapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        @Override
        public Long map(Long event) throws InterruptedException {
            if (event % EVENTS_PER_NOTICE == 0) {
                Thread.sleep(ROUND_TRIP_MILLIS);
            }
            return event;
        }
    }
}
