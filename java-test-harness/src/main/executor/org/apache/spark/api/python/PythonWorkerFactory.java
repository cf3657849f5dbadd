package org.apache.spark.api.python;

import scala.Tuple2;

public final class PythonWorkerFactory {
    private final int pid;

    private PythonWorkerFactory(int pid) {
        this.pid = pid;
    }

    public static void take(int pid) {
        new PythonWorkerFactory(pid).create();
    }

    Tuple2 create() {
        return new Tuple2(pid);
    }

    void stopWorker() {}

    void stop() {}
}
