package org.apache.spark.scheduler;

/** Bears the name of Spark's events. */
public interface SparkListenerEvent {}
