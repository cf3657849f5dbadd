package org.apache.spark;

public class TaskContext {
    /** Null unsets it. */
    public static void set(TaskContext context) {
        if (context == null) {
            new TaskContext$().unset();
        } else {
            new TaskContext$().setTaskContext(context);
        }
    }

    public static TaskContext of(long taskId) {
        return new TaskContextImpl(taskId);
    }

    public void markTaskCompleted() {}
}

final class TaskContextImpl extends TaskContext {
    private final long taskAttemptId;

    TaskContextImpl(long taskId) {
        taskAttemptId = taskId;
    }

    @Override
    public void markTaskCompleted() {}
}

final class TaskContext$ {
    void setTaskContext(TaskContext context) {}

    void unset() {}
}
