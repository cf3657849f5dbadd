package jvmpulse.harness;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Random;

/**
 * Spends a second each in critical downcalls, plain ones and upcalls. Meanwhile the thread has the
 * name of the method that makes them.
 */
@SuppressWarnings("restricted")
public final class ForeignWork {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final MemorySegment STRLEN = LINKER.defaultLookup().find("strlen").get();
    private static final FunctionDescriptor LENGTH = FunctionDescriptor.of(JAVA_LONG, ADDRESS);
    private static final MethodHandle CRITICAL =
        LINKER.downcallHandle(STRLEN, LENGTH, Linker.Option.critical(false));
    private static final MethodHandle PLAIN = LINKER.downcallHandle(STRLEN, LENGTH);
    private static final MethodHandle QSORT =
        LINKER.downcallHandle(LINKER.defaultLookup().find("qsort").get(),
            FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
    private static final MemorySegment TEXT = Arena.global().allocateFrom("x".repeat(1 << 16));
    private static final MemorySegment NUMBERS =
        Arena.global().allocateFrom(JAVA_INT, new Random(1).ints(1000, 0, 1000).toArray());
    static long sink;

    private ForeignWork() {}

    public static void main(String[] args) throws Throwable {
        FunctionDescriptor type = FunctionDescriptor.of(
            JAVA_INT, ADDRESS.withTargetLayout(JAVA_INT), ADDRESS.withTargetLayout(JAVA_INT));
        MethodHandle compare =
            MethodHandles.lookup().findStatic(ForeignWork.class, "compare", type.toMethodType());
        MemorySegment comparison = LINKER.upcallStub(compare, type, Arena.global());
        critical(begin("critical"));
        plain(begin("plain"));
        sort(begin("sort"), comparison);
        begin("main");
    }

    private static long begin(String name) {
        Thread.currentThread().setName(name);
        return System.nanoTime() + 1_000_000_000;
    }

    private static void critical(long end) throws Throwable {
        while (System.nanoTime() < end) {
            sink += (long) CRITICAL.invokeExact(TEXT);
        }
    }

    private static void plain(long end) throws Throwable {
        while (System.nanoTime() < end) {
            sink += (long) PLAIN.invokeExact(TEXT);
        }
    }

    private static void sort(long end, MemorySegment comparison) throws Throwable {
        while (System.nanoTime() < end) {
            QSORT.invokeExact(NUMBERS, 1000L, JAVA_INT.byteSize(), comparison);
        }
    }

    private static int compare(MemorySegment left, MemorySegment right) {
        return left.get(JAVA_INT, 0) - right.get(JAVA_INT, 0);
    }
}
