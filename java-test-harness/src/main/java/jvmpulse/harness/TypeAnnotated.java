package jvmpulse.harness;

import java.io.StringReader;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.ArrayList;

/** Code with each form of type annotation, as input for the rewriter. */
final class TypeAnnotated {
    @Target(ElementType.TYPE_USE)
    @interface Hidden {}

    @Target(ElementType.TYPE_USE)
    @Retention(RetentionPolicy.RUNTIME)
    @interface Shown {
        Target[] nested() default {};

        String text() default "";
    }

    private TypeAnnotated() {}

    static Object annotated(Object value) {
        Object made = new @Shown(nested = @Target(ElementType.TYPE), text = "a") Object();
        if (value == null) {
            return made;
        }
        @Hidden Object list = new ArrayList<@Shown String>();
        if (value instanceof @Shown Integer) {
            return list;
        }
        try (@Shown StringReader reader = new StringReader((@Hidden String) value)) {
            return reader.markSupported();
        } catch (@Shown ClassCastException e) {
            return e;
        }
    }
}
