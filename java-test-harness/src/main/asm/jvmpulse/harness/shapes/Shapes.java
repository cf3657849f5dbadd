package jvmpulse.harness.shapes;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;

/** Calls each static method with 0 to 4, in every class version that this JVM accepts. */
public final class Shapes extends ClassLoader {
    private static final String PACKAGE = "jvmpulse.harness.shapes.";

    private Shapes() {}

    public static void main(String[] args) throws IOException, IllegalAccessException {
        int newest = (int) Double.parseDouble(System.getProperty("java.class.version"));
        for (int version = 45; version <= newest; version++) {
            callAll(PACKAGE + "Classic", version);
            if (version >= 52) {
                callAll(PACKAGE + "Modern", version);
            }
        }
    }

    private static void callAll(String name, int version)
        throws IOException, IllegalAccessException {
        byte[] bytes = Generator.generate(name, version);
        Method[] methods = new Shapes().defineClass(name, bytes, 0, bytes.length).getMethods();
        Arrays.sort(methods, Comparator.comparing(Method::getName));
        for (Method method : methods) {
            for (int n = 0; n < 5 && Modifier.isStatic(method.getModifiers()); n++) {
                System.out.println(
                    method.getName() + "." + version + "." + n + "=" + outcome(method, n));
            }
        }
    }

    private static String outcome(Method method, int n) throws IllegalAccessException {
        try {
            return method.invoke(null, n).toString();
        } catch (InvocationTargetException e) {
            StringBuilder trace = new StringBuilder(e.getCause().toString());
            for (StackTraceElement frame : e.getCause().getStackTrace()) {
                if (frame.getClassName().startsWith(PACKAGE)) {
                    trace.append(" at ").append(frame);
                }
            }
            return trace.toString();
        }
    }
}
