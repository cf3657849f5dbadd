package org.apache.flink.runtime.taskexecutor;

import org.apache.flink.runtime.taskmanager.SessionCluster;

/** The main class by which the agent knows a TaskManager. */
public final class TaskManagerRunner {
    private TaskManagerRunner() {}

    public static void main(String[] args) throws Exception {
        SessionCluster.run();
    }
}
