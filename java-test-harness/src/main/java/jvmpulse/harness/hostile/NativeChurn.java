package jvmpulse.harness.hostile;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Random;

/** Loops on malloc and dlopen, on a Java thread, a native one, and one that joins and leaves. */
final class NativeChurn implements Hazard {
    private final Path library = Paths.get("libunloadable.so").toAbsolutePath();

    NativeChurn() throws IOException {
        System.loadLibrary("harness");
        Files.copy(Paths.get(System.getProperty("java.library.path"), "libharness.so"), library);
    }

    @Override
    public void round(Random random) {
        Hazard.require(churn(library.toString(), random.nextInt(), 500), "native calls succeed");
    }

    private static native boolean churn(String library, int seed, int millis);
}
