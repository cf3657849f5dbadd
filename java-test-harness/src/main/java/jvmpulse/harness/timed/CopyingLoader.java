package jvmpulse.harness.timed;

import java.net.URL;
import java.net.URLClassLoader;

/** Defines its own copy of each class that it finds in a folder. */
final class CopyingLoader extends URLClassLoader {
    private final boolean delegatesOnlyJava;

    /** It either hides all of its parent but java.*, as OSGi does, or asks its parent last. */
    CopyingLoader(URL folder, boolean delegatesOnlyJava) {
        super(new URL[] {folder});
        this.delegatesOnlyJava = delegatesOnlyJava;
    }

    @Override
    protected synchronized Class<?> loadClass(String name, boolean resolve)
        throws ClassNotFoundException {
        if (name.startsWith("java.")) {
            return getParent().loadClass(name);
        }
        try {
            Class<?> known = findLoadedClass(name);
            return known != null ? known : findClass(name);
        } catch (ClassNotFoundException e) {
            if (delegatesOnlyJava) {
                throw e;
            }
            return getParent().loadClass(name);
        }
    }
}
