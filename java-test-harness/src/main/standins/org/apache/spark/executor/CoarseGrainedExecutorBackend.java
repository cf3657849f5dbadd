package org.apache.spark.executor;

import org.apache.spark.SparkEnv;

/** Bears the name of Spark's main class. */
public final class CoarseGrainedExecutorBackend {
    private CoarseGrainedExecutorBackend() {}

    public static void main(String[] args) throws ClassNotFoundException {
        SparkEnv.obey();
    }
}
