package org.apache.spark.sql.catalyst.expressions.codegen;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.Supplier;
import org.apache.spark.sql.execution.BufferedRowIterator;
import scala.Tuple2;

/** Whatever the source, it gives another copy of GeneratedClass in a class loader of its own. */
public final class CodeGenerator {
    private CodeGenerator() {}

    public static BufferedRowIterator compile(String source) throws Exception {
        Object factory = new CodeGenerator$().doCompile(new CodeAndComment(source))._1;
        return (BufferedRowIterator) ((Supplier<?>) factory).get();
    }
}

/** What Scala makes of `object CodeGenerator`. */
final class CodeGenerator$ {
    private static final String GENERATED = "jvmpulse.harness.GeneratedClass";

    Tuple2 doCompile(CodeAndComment code) throws IOException, ReflectiveOperationException {
        URL[] path = {getClass().getProtectionDomain().getCodeSource().getLocation()};
        ClassLoader loader = new URLClassLoader(path) {
            @Override
            protected Class<?> loadClass(String name, boolean link) throws ClassNotFoundException {
                return name.startsWith(GENERATED) ? findClass(name) : super.loadClass(name, link);
            }
        };
        return new Tuple2(loader.loadClass(GENERATED).getConstructor().newInstance());
    }
}
