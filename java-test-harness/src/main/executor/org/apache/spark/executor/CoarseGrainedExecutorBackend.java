package org.apache.spark.executor;

import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonWorkerFactory;
import scala.Enumeration;

/** Carries out one order for each line of stdin. */
public final class CoarseGrainedExecutorBackend implements Executor.Backend {
    private static final Semaphore STARTED = new Semaphore(0);
    private static final Semaphore RELEASED = new Semaphore(0);
    private static volatile boolean exitsAtResult;
    private static CoarseGrainedExecutorBackend backend;
    private static Executor executor;
    private static Future<?> held;
    private static Worker kept;

    private final int cores = 2;
    private final Profile resourceProfile = new Profile();

    private static final class Profile { int _id; }

    /** A process that counts up to each number that it is given. */
    private static final class Worker {
        private static final String SCRIPT = "echo $$; while read n; do "
            + "i=0; while [ $i -lt $n ]; do i=$((i+1)); done; echo $n; done";

        private final Process process = new ProcessBuilder("sh", "-c", SCRIPT).start();
        private final PrintStream input = new PrintStream(process.getOutputStream(), true, "UTF-8");
        private final Scanner output = new Scanner(process.getInputStream(), "UTF-8");
        private final int pid = output.nextInt();

        Worker() throws Exception {}

        void serve(int count) {
            PythonWorkerFactory.take(pid);
            input.println(count);
            output.nextInt();
        }
    }

    @Override
    public void statusUpdate(long taskId, Enumeration.Value state) {
        if (exitsAtResult) {
            System.exit(0);
        }
    }

    public static void main(String[] args) throws Exception {
        Scanner lines = new Scanner(System.in, "UTF-8");
        for (int done = 1; lines.hasNextLine(); done++) {
            String[] words = lines.nextLine().split(" ");
            obey(words[0], Arrays.copyOfRange(words, 1, words.length));
            System.out.println("done " + done + ".");
        }
        System.exit(0);
    }

    private static void obey(String order, String[] words) throws Exception {
        if (order.equals("start")) {
            start(words);
            return;
        }
        int[] numbers = Arrays.stream(words).mapToInt(Integer::parseInt).toArray();
        switch (order) {
            case "tasks": // STAGE MILLIS...
                for (int i = 1; i < numbers.length; i++) {
                    executor.launch(backend, numbers[0], i - 1, numbers[i], context -> {}).get();
                }
                break;
            case "stages": // FIRST COUNT TASKS
                long began = System.nanoTime();
                for (int stage = numbers[0]; stage < numbers[0] + numbers[1]; stage++) {
                    runSideBySide(stage, numbers[2]);
                }
                System.out.println("nanos=" + (System.nanoTime() - began));
                break;
            case "hold": // STAGE INDEX
                held = executor.launch(backend, numbers[0], numbers[1], 777, context -> hold());
                STARTED.acquire();
                break;
            case "release":
                RELEASED.release();
                held.get();
                break;
            case "heartbeat":
                executor.reportHeartBeat();
                break;
            case "help": // STAGE
                help(numbers[0]);
                break;
            case "python": // STAGE, and the pid to give in place of a worker's
                executor.launch(backend, numbers[0], 0, 1, context -> usePython(numbers)).get();
                break;
            case "worker":
                kept = new Worker();
                break;
            case "reuse": // STAGE COUNT
                executor.launch(backend, numbers[0], 0, 1, context -> kept.serve(numbers[1])).get();
                break;
            case "last": // STAGE
                executor.launch(backend, numbers[0], 0, 1, context -> exitsAtResult = true).get();
                break;
            default:
                throw new IllegalArgumentException(order);
        }
    }

    /** Each word is KEY=VALUE. The key `profile` stands for a resource profile of its own. */
    private static void start(String[] words) {
        Map<String, String> settings = new HashMap<>();
        for (String word : words) {
            settings.put("spark." + word.split("=")[0], word.split("=")[1]);
        }
        if (executor != null) {
            executor.stop();
        }
        backend = new CoarseGrainedExecutorBackend();
        backend.resourceProfile._id = settings.containsKey("spark.profile") ? 1 : 0;
        executor = new Executor(settings);
    }

    private static void runSideBySide(int stage, int count) throws Exception {
        Future<?>[] tasks = new Future<?>[ count ];
        for (int i = 0; i < count; i++) {
            tasks[i] = executor.launch(backend, stage, i, i % 3, context -> {});
        }
        for (Future<?> task : tasks) {
            task.get();
        }
    }

    private static void hold() throws InterruptedException {
        STARTED.release();
        RELEASED.acquire();
        afterRelease();
    }

    /** The helper takes the task's context twice, and gives it up only once. */
    private static void help(int stage) throws Exception {
        ExecutorService helper = Executors.newSingleThreadExecutor();
        Executor.Body body = context -> {
            Runnable work = () -> {
                TaskContext.set(context);
                forTask();
                TaskContext.set(null);
                forNobody();
                TaskContext.set(new TaskContext());
                forNobody();
                TaskContext.set(context);
            };
            helper.submit(work).get();
        };
        executor.launch(backend, stage, 5, 1, body).get();
        helper.submit(CoarseGrainedExecutorBackend::forNobody).get();
    }

    private static void usePython(int[] numbers) throws Exception {
        if (numbers.length > 1) {
            PythonWorkerFactory.take(numbers[1]);
            return;
        }
        Worker worker = new Worker();
        worker.serve(100_000);
        worker.input.close();
        worker.process.waitFor();
    }

    private static void afterRelease() {
        spin();
    }

    private static void forTask() {
        spin();
    }

    private static void forNobody() {
        spin();
    }

    private static void spin() {
        long until = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 100_000_000;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < until) {
            continue;
        }
    }
}
