package java.lang;

/** Advice for PySpark: which worker process a task gets, and when that process may end. */
public final class JvmpulseSparkPython {
    private static final String SET = "spark_python";
    private static final JvmpulseMember SECOND = JvmpulseMember.field(SET, "_2");
    private static final JvmpulseMember VALUE = JvmpulseMember.field(SET, "value");
    private static final JvmpulseMember PID = JvmpulseMember.field(SET, "pid");

    private JvmpulseSparkPython() {}

    /** The pair has the worker, and an Option of its pid, or from Spark 4 of its ProcessHandle. */
    public static void taken(Object pair) {
        if (pair == null) {
            return;
        }
        Object option = SECOND.get(pair);
        Object process = VALUE.isIn(option) ? VALUE.get(option) : null;
        serve(process instanceof Integer ? (Integer) process : (int) PID.getLong(process));
    }

    private static native void serve(int pid);

    public static native void completing();

    public static native void killing();
}
