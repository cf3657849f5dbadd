package jvmpulse.harness;

import org.apache.spark.SparkEnv;

/** Starts Spark, though neither its name nor its class path says so. */
public final class SparkInside {
    private SparkInside() {}

    public static void main(String[] args) throws ClassNotFoundException {
        SparkEnv.obey();
    }
}
