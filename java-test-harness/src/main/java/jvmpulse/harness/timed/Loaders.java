package jvmpulse.harness.timed;

import java.net.URL;
import java.util.function.IntUnaryOperator;

/** Calls a copy of Plugin 4 times in one kind of loader, 40 in the next and 400 in the last. */
public final class Loaders {
    private Loaders() {}

    public static void main(String[] args) throws Exception {
        URL folder = Loaders.class.getProtectionDomain().getCodeSource().getLocation();
        call("onlyJava", new CopyingLoader(folder, true), 4);
        call("childFirst", new CopyingLoader(folder, false), 40);
        call("classPath", Loaders.class.getClassLoader(), 400);
    }

    private static void call(String name, ClassLoader loader, int calls) throws Exception {
        Class<?> copy = loader.loadClass("jvmpulse.harness.timed.Plugin");
        IntUnaryOperator plugin = (IntUnaryOperator) copy.getConstructor().newInstance();
        int sum = 0;
        String thrownAt = null;
        for (int i = 0; i < calls; i++) {
            try {
                sum += plugin.applyAsInt(i);
            } catch (IllegalArgumentException e) {
                thrownAt = e.getStackTrace()[0].toString();
            }
        }
        System.out.println(name + ".ownCopy=" + (copy.getClassLoader() == loader));
        System.out.println(name + ".result=" + sum + " " + thrownAt);
    }
}
