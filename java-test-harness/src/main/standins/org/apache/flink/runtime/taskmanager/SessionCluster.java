package org.apache.flink.runtime.taskmanager;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads with the names and fields of Flink's tasks. Each line on stdin starts one, and has these
 * fields between tabs: the job's number, its name, the name of its class loader, the thread's name,
 * and the names of the helper threads that the task starts. In a job's name, "\n" is a line break.
 */
public final class SessionCluster {
    private SessionCluster() {}

    public static void run() throws Exception {
        Map<String, ClassLoader> loaders = new HashMap<>();
        BufferedReader lines =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        int count = 0;
        for (String line; (line = lines.readLine()) != null;) {
            String[] fields = line.split("\t", -1);
            ClassLoader loader =
                loaders.computeIfAbsent(fields[2], name -> new URLClassLoader(new URL[0]));
            CountDownLatch working = new CountDownLatch(fields.length - 3);
            Runnable work = () -> {
                Thread.currentThread().setContextClassLoader(loader);
                for (int i = 4; i < fields.length; i++) {
                    start(() -> work(working), fields[i]);
                }
                work(working);
            };
            Job job = new Job(Long.parseLong(fields[0]), fields[1].replace("\\n", "\n"));
            start(new Task(job, ++count, work), fields[3]);
            working.await();
            System.out.println("started=" + count);
        }
    }

    private static void start(Runnable work, String name) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }

    /** Uses a little CPU at once, and then now and then. */
    private static void work(CountDownLatch working) {
        working.countDown();
        while (true) {
            for (long end = System.nanoTime() + 2_000_000; System.nanoTime() < end;) {
                continue;
            }
            LockSupport.parkNanos(100_000_000);
        }
    }

    static final class Id {
        final long lowerPart;
        final long upperPart = -1;

        Id(long number) {
            lowerPart = number << 32;
        }
    }

    static final class Job {
        final Id jobId;
        final String jobName;

        Job(long number, String name) {
            jobId = new Id(number);
            jobName = name;
        }
    }

    static final class Timer { volatile long currentMeasurementStartTS; }

    static final class IoMetrics {
        final Timer idleTimePerSecond = new Timer();
        final Timer softBackPressuredTimePerSecond = new Timer();
        final Timer hardBackPressuredTimePerSecond = new Timer();
    }

    static final class Metrics {
        final IoMetrics ioMetrics = new IoMetrics();
        Job parent;
    }

    enum PartitionType { PIPELINED_BOUNDED, BLOCKING }

    static final class Gate {
        final Id consumedResultId;
        final PartitionType consumedPartitionType;

        Gate(long dataSet, PartitionType type) {
            consumedResultId = new Id(dataSet);
            consumedPartitionType = type;
        }
    }

    static final class SubtaskPartitionId { Id intermediateDataSetID; }

    static final class AttemptPartitionId {
        final SubtaskPartitionId partitionId = new SubtaskPartitionId();
    }

    static final class Partition {
        final AttemptPartitionId partitionId = new AttemptPartitionId();
    }
}

/** Vertex N reads data set N - 1 as it is written and 999 afterwards, and writes data set N. */
final class Task implements Runnable {
    final SessionCluster.Id jobId;
    final SessionCluster.Id vertexId;
    final SessionCluster.Metrics metrics = new SessionCluster.Metrics();
    final SessionCluster.Gate[] inputGates;
    final SessionCluster.Partition[] partitionWriters = {new SessionCluster.Partition()};
    final Runnable invokable;

    Task(SessionCluster.Job job, int vertex, Runnable work) {
        jobId = job.jobId;
        vertexId = new SessionCluster.Id(vertex);
        metrics.parent = job;
        inputGates = new SessionCluster.Gate[] {
            new SessionCluster.Gate(vertex - 1, SessionCluster.PartitionType.PIPELINED_BOUNDED),
            new SessionCluster.Gate(999, SessionCluster.PartitionType.BLOCKING)};
        partitionWriters[0].partitionId.partitionId.intermediateDataSetID =
            new SessionCluster.Id(vertex);
        invokable = work;
    }

    @Override
    public void run() {
        invokable.run();
    }
}
