package jvmpulse.harness;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;

/** Usage: ForeignLeaks MEGABYTES. Leaks so much in arenas, and so much by downcalls to malloc. */
public final class ForeignLeaks {
    private static final long BLOCK_BYTES = 20_000;
    private static final MethodHandle MALLOC =
        downcall("malloc", FunctionDescriptor.of(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG));
    private static final MethodHandle FREE =
        downcall("free", FunctionDescriptor.ofVoid(ValueLayout.ADDRESS));

    private ForeignLeaks() {}

    public static void main(String[] args) throws Throwable {
        for (long left = Long.parseLong(args[0]) << 20; left > 0; left -= BLOCK_BYTES) {
            leakArena();
            useArena();
            leakDowncall();
            useDowncall();
        }
    }

    @SuppressWarnings("restricted")
    private static MethodHandle downcall(String name, FunctionDescriptor descriptor) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(linker.defaultLookup().find(name).orElseThrow(), descriptor);
    }

    private static void leakArena() {
        Arena.ofConfined().allocate(BLOCK_BYTES);
    }

    private static void useArena() {
        try (Arena arena = Arena.ofConfined()) {
            arena.allocate(BLOCK_BYTES);
        }
    }

    private static MemorySegment leakDowncall() throws Throwable {
        return (MemorySegment) MALLOC.invokeExact(BLOCK_BYTES);
    }

    private static void useDowncall() throws Throwable {
        FREE.invokeExact((MemorySegment) MALLOC.invokeExact(BLOCK_BYTES));
    }
}
