package jvmpulse.harness.hostile;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.Random;

/**
 * Calls libc through the foreign-function API, plainly and critically, and is called back: on the
 * same thread, and on a native one that the JVM attaches. Each round frees its upcall stubs.
 */
@SuppressWarnings("restricted")
final class ForeignCalls implements Hazard {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final FunctionDescriptor LENGTH = FunctionDescriptor.of(JAVA_LONG, ADDRESS);
    private static final FunctionDescriptor COMPARISON = FunctionDescriptor.of(
        JAVA_INT, ADDRESS.withTargetLayout(JAVA_INT), ADDRESS.withTargetLayout(JAVA_INT));
    private static final FunctionDescriptor THREAD_BODY =
        FunctionDescriptor.of(JAVA_LONG, JAVA_LONG);

    private static final MethodHandle STRLEN = downcall("strlen", LENGTH);
    private static final MethodHandle CRITICAL_STRLEN =
        downcall("strlen", LENGTH, Linker.Option.critical(true));
    private static final MethodHandle ABS =
        downcall("abs", FunctionDescriptor.of(JAVA_INT, JAVA_INT));
    private static final MethodHandle QSORT =
        downcall("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
    private static final MethodHandle PTHREAD_CREATE = downcall(
        "pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG));
    private static final MethodHandle PTHREAD_JOIN =
        downcall("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS));

    @Override
    public void round(Random random) {
        try (Arena arena = Arena.ofConfined()) {
            measureText(arena, random);
            sort(arena, random);
            sortOnNativeThread(arena, random.nextLong());
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
    }

    /** Short texts keep the thread in the stubs, and long ones in libc. */
    private static void measureText(Arena arena, Random random) throws Throwable {
        int length = 1 << random.nextInt(17);
        byte[] bytes = new byte[length + 1];
        Arrays.fill(bytes, 0, length, (byte) 'x');
        MemorySegment onHeap = MemorySegment.ofArray(bytes);
        MemorySegment offHeap = arena.allocate(bytes.length).copyFrom(onHeap);
        for (int i = 0; i < 5000; i++) {
            Hazard.require((long) STRLEN.invokeExact(offHeap) == length, "a downcall's result");
            MemorySegment text = i % 2 == 0 ? onHeap : offHeap;
            Hazard.require(
                (long) CRITICAL_STRLEN.invokeExact(text) == length, "a critical downcall's result");
        }
    }

    private static void sort(Arena arena, Random random) throws Throwable {
        int[] numbers = random.ints(1000, 0, 1 << 20).toArray();
        MemorySegment copy = arena.allocateFrom(JAVA_INT, numbers);
        QSORT.invokeExact(
            copy, (long) numbers.length, JAVA_INT.byteSize(), upcall("compare", COMPARISON, arena));
        Arrays.sort(numbers);
        Hazard.require(Arrays.equals(copy.toArray(JAVA_INT), numbers), "the order from upcalls");
    }

    /** An upcall that makes a downcall of its own. */
    private static int compare(MemorySegment left, MemorySegment right) {
        try {
            return (int) ABS.invokeExact(-left.get(JAVA_INT, 0)) - right.get(JAVA_INT, 0);
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
    }

    private static void sortOnNativeThread(Arena arena, long seed) throws Throwable {
        MemorySegment thread = arena.allocate(JAVA_LONG);
        MemorySegment result = arena.allocate(JAVA_LONG);
        MemorySegment body = upcall("threadBody", THREAD_BODY, arena);
        int error = (int) PTHREAD_CREATE.invokeExact(thread, MemorySegment.NULL, body, seed);
        Hazard.require(error == 0, "a native thread starts");
        error = (int) PTHREAD_JOIN.invokeExact(thread.get(JAVA_LONG, 0), result);
        Hazard.require(error == 0 && result.get(JAVA_LONG, 0) == ~seed, "a native thread's result");
    }

    private static long threadBody(long seed) {
        try (Arena arena = Arena.ofConfined()) {
            sort(arena, new Random(seed));
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
        return ~seed;
    }

    private static MethodHandle downcall(
        String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().find(name).get(), type, options);
    }

    private static MemorySegment upcall(String name, FunctionDescriptor type, Arena arena)
        throws ReflectiveOperationException {
        MethodHandle target =
            MethodHandles.lookup().findStatic(ForeignCalls.class, name, type.toMethodType());
        return LINKER.upcallStub(target, type, arena);
    }
}
