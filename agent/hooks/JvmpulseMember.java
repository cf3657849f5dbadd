package java.lang;

import java.lang.ref.WeakReference;
import java.lang.reflect.Field;

/**
 * A field or getter of a framework's objects, whose types advice cannot name. It is looked up once
 * for each class that it meets, needs no permission, and keeps no class loaded.
 *
 * <p>A null owner gives null, 0 or false. So does an owner that lacks the member, which also turns
 * the hook set off: this is a version of the framework that we do not know.
 */
public final class JvmpulseMember {
    private static final JvmpulseMemory MEMORY = JvmpulseMemory.getUnsafe();
    private static final int MAX_CLASSES = 32;

    static {
        failed(null); // Links it, which could not be done once the heap or the stack is full.
    }

    private final String set;
    private final String[] names;
    private final boolean isGetter;
    /** Replaced whole, newest first. Of two that are added at once, one is looked up again. */
    private volatile Place[] places = {};

    private JvmpulseMember(String set, String[] names, boolean isGetter) {
        this.set = set;
        this.names = names;
        this.isGetter = isGetter;
    }

    /** An instance field, which may be private or inherited. The first name that exists counts. */
    static JvmpulseMember field(String set, String... names) {
        return new JvmpulseMember(set, names, false);
    }

    /** A method of a class, not an interface's default, that takes nothing and gives an object. */
    static JvmpulseMember method(String set, String... names) {
        return new JvmpulseMember(set, names, true);
    }

    boolean isIn(Object owner) {
        return owner != null && placeIn(owner).type != null;
    }

    Object get(Object owner) {
        long offset = address(owner, Object.class);
        return offset == 0 ? null : MEMORY.getObject(owner, offset);
    }

    int getInt(Object owner) {
        long offset = address(owner, int.class);
        return offset == 0 ? 0 : MEMORY.getInt(owner, offset);
    }

    long getLong(Object owner) {
        long offset = address(owner, long.class);
        return offset == 0 ? 0 : MEMORY.getLong(owner, offset);
    }

    boolean getBoolean(Object owner) {
        long offset = address(owner, boolean.class);
        return offset != 0 && MEMORY.getByte(owner, offset) != 0;
    }

    Object call(Object owner) {
        long getter = address(owner, void.class);
        return getter == 0 ? null : invoke(owner, getter);
    }

    private long address(Object owner, Class<?> type) {
        if (owner == null) {
            return 0;
        }
        Place place = placeIn(owner);
        if (place.type == type) {
            return place.address;
        }
        String kind = isGetter ? " has no method " : " has no suitable field ";
        turnOff(set, owner.getClass().getName().concat(kind).concat(names[0]));
        return 0;
    }

    /** The hash is compared first, since reading a weak reference can keep its class alive. */
    private Place placeIn(Object owner) {
        Class<?> type = owner.getClass();
        int hash = System.identityHashCode(type);
        for (Place place : places) {
            if (place.hash == hash && place.get() == type) {
                return place;
            }
        }
        return remember(lookUp(owner));
    }

    private Place lookUp(Object owner) {
        for (String name : names) {
            long getter = isGetter ? findGetter(owner, name) : 0;
            if (getter != 0) {
                return new Place(owner.getClass(), void.class, getter);
            }
            Field field = isGetter ? null : findField(owner, name);
            if (field != null) {
                Class<?> type = field.getType().isPrimitive() ? field.getType() : Object.class;
                return new Place(owner.getClass(), type, MEMORY.objectFieldOffset(field));
            }
        }
        return new Place(owner.getClass(), null, 0);
    }

    private Place remember(Place place) {
        Place[] earlier = places;
        Place[] all = new Place[Math.min(earlier.length + 1, MAX_CLASSES)];
        System.arraycopy(earlier, 0, all, 1, all.length - 1);
        all[0] = place;
        places = all;
        return place;
    }

    /** Where the member is in one class. */
    private static final class Place extends WeakReference<Class<?>> {
        final int hash;
        /** A primitive type, Object for any reference, void for a getter, or null if missing. */
        final Class<?> type;
        /** A field's offset, or a jmethodID. */
        final long address;

        Place(Class<?> owner, Class<?> type, long address) {
            super(owner);
            hash = System.identityHashCode(owner);
            this.type = type;
            this.address = address;
        }
    }

    /** Advised methods call this with what their advice threw. */
    public static native void failed(Throwable thrown);

    private static native Field findField(Object owner, String name);

    private static native long findGetter(Object owner, String name);

    private static native Object invoke(Object owner, long getter);

    /** Takes a set's hooks out, since this is a version that we do not know. */
    static native void turnOff(String set, String problem);
}
