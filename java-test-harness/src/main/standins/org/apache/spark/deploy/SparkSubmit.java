package org.apache.spark.deploy;

import org.apache.spark.SparkEnv;

/** Bears the name of Spark's main class. */
public final class SparkSubmit {
    private SparkSubmit() {}

    public static void main(String[] args) throws ClassNotFoundException {
        SparkEnv.obey();
    }
}
