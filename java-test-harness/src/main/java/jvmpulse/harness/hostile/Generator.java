package jvmpulse.harness.hostile;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongUnaryOperator;

/** Defines classes whose names never repeat. They can be unloaded once it is unreachable. */
final class Generator extends ClassLoader {
    private static final String MOULD_NAME = "Mould00000000";
    private static final String MOULD = readClassFile(MOULD_NAME);
    private static final AtomicInteger DEFINED = new AtomicInteger();

    LongUnaryOperator next() throws ReflectiveOperationException {
        String name =
            "Mould" + Integer.toString(100_000_000 + DEFINED.incrementAndGet()).substring(1);
        return (LongUnaryOperator) instantiate(MOULD.replace(MOULD_NAME, name));
    }

    Object instantiate(String classFile) throws ReflectiveOperationException {
        byte[] bytes = bytesOf(classFile);
        return defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    static byte[] bytesOf(String classFile) {
        return classFile.getBytes(StandardCharsets.ISO_8859_1);
    }

    /** Returns a class of this package with one character for each byte, to be edited as text. */
    static String readClassFile(String name) {
        StringBuilder bytes = new StringBuilder();
        try (InputStream in = Generator.class.getResourceAsStream(name + ".class")) {
            for (int next = in.read(); next >= 0; next = in.read()) {
                bytes.append((char) next);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return bytes.toString();
    }
}
