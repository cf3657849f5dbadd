package org.apache.spark.scheduler;

/** Has the method that the agent hooks. */
public final class LiveListenerBus {
    private int count;

    public void post(SparkListenerEvent event) {
        count++;
    }

    public int count() {
        return count;
    }
}
