package io.opentelemetry.javaagent.shaded.io.opentelemetry.context;

/** Has the method that the agent hooks, but the boot loader has no API to go with it. */
public final class ThreadLocalContextStorage {
    public String attach(String context) {
        return "attached " + context;
    }
}
