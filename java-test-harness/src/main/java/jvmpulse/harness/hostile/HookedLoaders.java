package jvmpulse.harness.hostile;

import com.sun.net.httpserver.Filter;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/** Loads ever new copies of a class that the agent hooks, runs them, and drops them. */
final class HookedLoaders implements Hazard {
    private static final String CHAIN = Filter.Chain.class.getName();

    private final byte[] bytes = read(CHAIN.replace('.', '/') + ".class");
    private int handled;

    @Override
    public void round(Random random) throws Exception {
        Class<?> copy = new Loader().define(bytes);
        HttpHandler handler = exchange -> handled++;
        int before = handled;
        Object chain = copy.getConstructor(List.class, HttpHandler.class)
                           .newInstance(Collections.emptyList(), handler);
        copy.getMethod("doFilter", HttpExchange.class).invoke(chain, (Object) null);
        if (handled != before + 1) {
            throw new AssertionError("the hooked method did not run once");
        }
        Thread.sleep(500 + random.nextInt(500)); // Each copy stops the world.
    }

    private static byte[] read(String name) {
        ByteArrayOutputStream content = new ByteArrayOutputStream();
        try (InputStream in = ClassLoader.getSystemResourceAsStream(name)) {
            for (int next; (next = in.read()) >= 0;) {
                content.write(next);
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
        return content.toByteArray();
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(CHAIN, bytes, 0, bytes.length);
        }
    }
}
