package org.apache.spark.scheduler;

/** Lacks the field stageInfo. */
public final class SparkListenerStageCompleted implements SparkListenerEvent {}
