package jvmpulse.bench;

import java.lang.management.ManagementFactory;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.results.IterationResult;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.IterationType;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Calls a near-empty method, work(), from one thread and then from two. The argument names the
 * benchmark. Each iteration prints a line: a figure's name, the number of threads and the value.
 */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
public class TimedCall {
    private static final TimeValue ITERATION = TimeValue.milliseconds(100);
    private static volatile int threads;

    private long value;
    private long elapsed;
    private long calls;
    private long cpuAtStart;

    static long work(long value) {
        return value * 31 + 7;
    }

    @Benchmark
    public void call() {
        value = work(value);
        calls++;
    }

    @Benchmark
    public void callBetweenClockReads() {
        long start = System.nanoTime();
        value = work(value);
        elapsed += System.nanoTime() - start;
        calls++;
    }

    @Setup(Level.Iteration)
    public void begin() {
        calls = 0;
        cpuAtStart = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    @TearDown(Level.Iteration)
    public void end(IterationParams iteration) {
        double cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - cpuAtStart;
        print("calls", calls);
        if (iteration.getType() == IterationType.MEASUREMENT) {
            print("cpu", cpu / calls);
        }
    }

    private static void print(String figure, double value) {
        System.out.println(figure + " " + threads + " " + value);
    }

    public static void main(String[] args) throws RunnerException {
        for (threads = 1; threads <= 2; threads++) {
            // The driver starts a JVM for each run, so JMH need not fork.
            Options options = new OptionsBuilder()
                                  .include("\\." + args[0] + "$")
                                  .forks(0)
                                  .threads(threads)
                                  .warmupIterations(8)
                                  .warmupTime(ITERATION)
                                  .measurementIterations(10)
                                  .measurementTime(ITERATION)
                                  .shouldFailOnError(true)
                                  .verbosity(VerboseMode.SILENT)
                                  .build();
            RunResult result = new Runner(options).runSingle();
            for (IterationResult iteration : result.getAggregatedResult().getIterationResults()) {
                print("jmh", iteration.getPrimaryResult().getScore());
            }
        }
    }
}
