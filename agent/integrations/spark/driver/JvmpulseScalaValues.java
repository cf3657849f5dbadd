package java.lang;

import java.util.ArrayList;
import java.util.List;

/** Reads Scala's options and sequences for one hook set. */
final class JvmpulseScalaValues {
    private final JvmpulseMember value;
    private final JvmpulseMember toList;
    private final JvmpulseMember head;
    private final JvmpulseMember tail;

    JvmpulseScalaValues(String set) {
        value = JvmpulseMember.field(set, "value", "x");
        toList = JvmpulseMember.method(set, "toList");
        head = JvmpulseMember.field(set, "head");
        tail = JvmpulseMember.field(set, "next", "tl");
    }

    /** Null for None. */
    Object valueOf(Object option) {
        return is(option, "scala.None$") ? null : value.get(option);
    }

    List<Object> itemsOf(Object sequence) {
        List<Object> items = new ArrayList<>();
        Object rest = toList.call(sequence);
        for (; rest != null && !is(rest, "scala.collection.immutable.Nil$");
             rest = tail.get(rest)) {
            items.add(head.get(rest));
        }
        return items;
    }

    static boolean is(Object object, String className) {
        return object != null && object.getClass().getName().equals(className);
    }
}
