package job;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;

import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.LongAccumulator;

/**
 * Shuffles rows of which nine in ten have the same key, then sums a costly function over them. It
 * knows nothing of the profiler, and prints Spark's own figures to compare with.
 */
public final class SkewedJob {
    private static final int PARTITIONS = 4;

    private SkewedJob() {}

    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        spark.sparkContext().addSparkListener(new TaskPrinter());
        LongAccumulator calls = spark.sparkContext().longAccumulator("calls");
        spark.udf().register("scramble", new Scramble(calls), DataTypes.LongType);

        long sum = spark.range(0, Long.parseLong(args[0]), 1, PARTITIONS)
                       .withColumn("key", expr("if(id % 10 = 0, id, 0)"))
                       .repartition(PARTITIONS, col("key"))
                       .agg(expr("sum(scramble(id))"))
                       .first()
                       .getLong(0);

        System.out.println("job appId=" + spark.sparkContext().applicationId()
            + " calls=" + calls.value() + " sum=" + sum);
        spark.stop();
    }

    private static final class TaskPrinter extends SparkListener {
        @Override
        public void onTaskEnd(SparkListenerTaskEnd end) {
            if (end.taskInfo().successful()) {
                System.out.println("task stage=" + end.stageId() + " task=" + end.taskInfo().index()
                    + " executor=" + end.taskInfo().executorId()
                    + " cpuNanos=" + end.taskMetrics().executorCpuTime()
                    + " endMillis=" + end.taskInfo().finishTime());
            }
        }
    }
}
