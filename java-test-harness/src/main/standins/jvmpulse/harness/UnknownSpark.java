package jvmpulse.harness;

import org.apache.spark.SparkEnv;
import org.apache.spark.scheduler.LiveListenerBus;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.sql.execution.WholeStageCodegenExec;

/** Uses stand-ins that lack what the agent expects of Spark, and then starts an application. */
public final class UnknownSpark {
    private UnknownSpark() {}

    public static void main(String[] args) throws ClassNotFoundException {
        LiveListenerBus bus = new LiveListenerBus();
        bus.post(new SparkListenerStageCompleted());
        bus.post(new SparkListenerStageCompleted());
        System.out.println("events=" + bus.count());
        System.out.println("rows=" + new WholeStageCodegenExec().run());
        SparkEnv.obey();
    }
}
