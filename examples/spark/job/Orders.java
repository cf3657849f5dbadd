package job;

import static org.apache.spark.sql.functions.expr;

import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.LongAccumulator;

/**
 * A nightly job of three steps. The second is slow, because nine orders in ten are one customer's.
 * It knows nothing of the profiler.
 */
public final class Orders {
    private static final int PARTITIONS = 4;
    private static final int CUSTOMERS = 50_000;

    private Orders() {}

    public static void main(String[] args) throws Exception {
        SparkSession spark = SparkSession.builder().getOrCreate();
        SparkContext context = spark.sparkContext();
        LongAccumulator calls = context.longAccumulator("calls");
        spark.udf().register("scramble", new Scramble(calls), DataTypes.LongType);
        Dataset<Row> orders =
            spark.range(0, Long.parseLong(args[0]), 1, PARTITIONS)
                .withColumn("customer", expr("if(id % 10 = 0, id div 10 % " + CUSTOMERS + ", 0)"));
        Dataset<Row> customers = spark.range(0, CUSTOMERS, 1, PARTITIONS)
                                     .selectExpr("id as customer", "concat('card-', id) as card")
                                     .where("card <> 'card-4111111111111111'");

        context.setJobDescription("Checksum the orders");
        orders.agg(expr("max(sha2(string(id), 512))")).first();

        context.setJobDescription("Score each order");
        orders.join(customers, "customer").agg(expr("sum(scramble(id))")).first();

        context.setJobDescription(null);
        JavaSparkContext.fromSparkContext(context)
            .parallelize(Arrays.asList("north", "east", "south", "west"), PARTITIONS)
            .foreach(Orders::notifyRegion);

        System.out.println("job appId=" + context.applicationId() + " calls=" + calls.value());
        if (context.getConf().contains("spark.orders.account")) {
            saveAccount(context, context.getConf().get("spark.orders.account"));
        }
        spark.stop();
    }

    private static void notifyRegion(String region) {
        if (region.equals("south") && TaskContext.get().attemptNumber() == 0) {
            throw new IllegalStateException("no answer for card-4111111111111111");
        }
    }

    private static void saveAccount(SparkContext context, String file) throws Exception {
        context.listenerBus().waitUntilEmpty();
        URI stages = URI.create(context.uiWebUrl().get() + "/api/v1/applications/"
            + context.applicationId() + "/stages?details=true");
        try (InputStream answer = stages.toURL().openStream()) {
            Files.copy(answer, Paths.get(file));
        }
    }
}
