package java.lang;

import java.lang.reflect.Field;

/** Stands in for the JDK's Unsafe, whose name varies; java_classes.c puts in the real one. */
final class JvmpulseMemory {
    private JvmpulseMemory() {}

    static native JvmpulseMemory getUnsafe();

    native long objectFieldOffset(Field field);

    native byte getByte(Object base, long offset);

    native int getInt(Object base, long offset);

    native Object getObject(Object base, long offset);

    native long getAndAddLong(Object base, long offset, long added);

    native long getLong(Object base, long offset);

    native void putLong(Object base, long offset, long value);

    native void putLongRelease(Object base, long offset, long value);

    native boolean compareAndSetLong(Object base, long offset, long expected, long value);
}
