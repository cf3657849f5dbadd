package java.lang;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/** Advice for Spark's whole-stage code generation: which operators each piece of it stands for. */
public final class JvmpulseSparkCode {
    private static final String SET = "spark_codegen";
    private static final int MAX_ENTRIES = 8192;
    private static final int MAX_OPERATORS = 256;

    private static final JvmpulseScalaValues SCALA = new JvmpulseScalaValues(SET);
    private static final JvmpulseMember BODY = JvmpulseMember.field(SET, "body");
    private static final JvmpulseMember FIRST = JvmpulseMember.field(SET, "_1");
    private static final JvmpulseMember CHILD = JvmpulseMember.field(SET, "child");
    private static final JvmpulseMember CHILDREN = JvmpulseMember.method(SET, "children");
    private static final JvmpulseMember NODE_NAME = JvmpulseMember.method(SET, "nodeName");
    private static final JvmpulseMember SCOPE = JvmpulseMember.field(SET, "scope");
    private static final JvmpulseMember NAME = JvmpulseMember.field(SET, "name");

    /** Each compiled source has a class loader of its own. */
    private static final Map<Object, String> OPERATORS_BY_LOADER = new WeakHashMap<>();
    /**
     * By the scope of the RDD that runs them. The number in "WholeStageCodegen (1)" would not do,
     * since subqueries and cached plans each count from 1.
     */
    private static final Map<Object, List<String>> OPERATORS_BY_SCOPE = new WeakHashMap<>();

    private JvmpulseSparkCode() {}

    public static void compiled(Object code, Object result) {
        Object source = BODY.get(code);
        Object factory = FIRST.get(result);
        if (factory != null && source instanceof String
            && ((String) source).contains("BufferedRowIterator")) {
            put(OPERATORS_BY_LOADER, factory.getClass().getClassLoader(),
                operatorsIn((String) source));
        }
    }

    /** Once for each task. The class is loaded only where it runs, so not on a driver. */
    public static void iteratorMade(Object iterator) {
        Class<?> type = iterator.getClass();
        note(type, get(OPERATORS_BY_LOADER, type.getClassLoader()));
    }

    /** If the code could not be compiled, the RDD is the child's own. */
    public static void executed(Object plan, Object rdd) {
        Object scope = SCALA.valueOf(SCOPE.get(rdd));
        Object name = NAME.get(scope);
        if (name instanceof String && ((String) name).startsWith("WholeStageCodegen")) {
            List<String> names = new ArrayList<>();
            addOperators(CHILD.get(plan), 0, names);
            put(OPERATORS_BY_SCOPE, scope, names);
        }
    }

    /** The names of the plan's nodes, inputs first, if the scope is known to be a generated one. */
    static List<String> operatorsOf(Object scope) {
        return get(OPERATORS_BY_SCOPE, scope);
    }

    private static void addOperators(Object node, int depth, List<String> names) {
        if (depth == MAX_OPERATORS || names.size() >= MAX_OPERATORS
            || JvmpulseScalaValues.is(node, "org.apache.spark.sql.execution.InputAdapter")) {
            return;
        }
        for (Object child : SCALA.itemsOf(CHILDREN.call(node))) {
            addOperators(child, depth + 1, names);
        }
        names.add((String) NODE_NAME.call(node));
    }

    private static <T> T get(Map<Object, T> map, Object key) {
        synchronized (map) {
            return map.get(key);
        }
    }

    private static <T> void put(Map<Object, T> map, Object key, T value) {
        synchronized (map) {
            if (map.size() < MAX_ENTRIES) {
                map.put(key, value);
                return;
            }
        }
        dropped();
    }

    /** Null if none is found. */
    private static native String operatorsIn(String source);

    private static native void note(Class<?> iterator, String operators);

    private static native void dropped();
}
