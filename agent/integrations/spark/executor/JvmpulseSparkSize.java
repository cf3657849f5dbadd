package java.lang;

import java.util.Collections;
import java.util.Locale;
import java.util.Map;

/** The cores and memory that an executor was asked to have, with Spark's defaults applied. */
final class JvmpulseSparkSize {
    private static final String SET = "spark_tasks";
    private static final JvmpulseMember CONF = JvmpulseMember.field(SET, "conf");
    private static final JvmpulseMember SETTINGS = JvmpulseMember.field(SET, "settings");
    private static final JvmpulseMember IS_LOCAL =
        JvmpulseMember.field(SET, "isLocal", "org$apache$spark$executor$Executor$$isLocal");
    private static final JvmpulseMember CORES = JvmpulseMember.field(SET, "cores", "totalCores");
    private static final JvmpulseMember PROFILE = JvmpulseMember.field(SET, "resourceProfile");
    private static final JvmpulseMember PROFILE_ID = JvmpulseMember.field(SET, "_id");

    private static final long UNKNOWN = -1;
    private static final long MIB = 1 << 20;

    private final Map<?, ?> settings;

    private JvmpulseSparkSize(Object settings) {
        this.settings = settings instanceof Map ? (Map<?, ?>) settings : Collections.emptyMap();
    }

    /** In the order of `enum size_figure`. The backend may be null. */
    static long[] of(Object executor, Object backend, long maxHeapSize) {
        return new JvmpulseSparkSize(SETTINGS.get(CONF.get(executor)))
            .figures(IS_LOCAL.getBoolean(executor), backend, maxHeapSize);
    }

    private long[] figures(boolean isLocal, Object backend, long maxHeapSize) {
        long cores = backend == null ? UNKNOWN : CORES.getInt(backend);
        long dynamic = !isLocal && isOn("spark.dynamicAllocation.enabled") ? 1 : 0;
        if (PROFILE.isIn(backend) && PROFILE_ID.getInt(PROFILE.get(backend)) != 0) {
            // The settings describe the executors of the default resource profile.
            return new long[] {
                cores, UNKNOWN, maxHeapSize, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, dynamic, 0};
        }
        // A driver's heap was fixed before it read its settings.
        long heap = isLocal ? maxHeapSize : amount("spark.executor.memory", MIB, maxHeapSize);
        long overhead = overhead(isLocal ? "driver" : "executor", heap);
        long offHeap =
            isOn("spark.memory.offHeap.enabled") ? amount("spark.memory.offHeap.size", 1, 0) : 0;
        long python = grantsPython() ? amount("spark.executor.pyspark.memory", MIB, 0) : 0;
        long container =
            (heap | overhead | offHeap | python) < 0 ? UNKNOWN : heap + overhead + offHeap + python;
        return new long[] {cores, amount("spark.task.cpus", 1, 1), heap, overhead, offHeap, python,
            container, dynamic, isLocal ? 1 : 0};
    }

    /** YARN and Kubernetes are asked for Python's memory only if the application is in Python. */
    private boolean grantsPython() {
        if (runsOn("k8s")) {
            return "python".equals(text("spark.kubernetes.resource.type"));
        }
        return !runsOn("yarn") || isOn("spark.yarn.isPython");
    }

    private boolean runsOn(String manager) {
        return String.valueOf(text("spark.master")).startsWith(manager);
    }

    private long overhead(String role, long heap) {
        String factor = text("spark." + role + ".memoryOverheadFactor");
        if (factor == null && runsOn("k8s")) {
            factor = text("spark.kubernetes.memoryOverheadFactor");
        }
        long least = amount("spark." + role + ".minMemoryOverhead", MIB, 384 * MIB);
        long usual;
        try {
            double share = factor == null ? 0.1 : Double.parseDouble(factor);
            usual =
                (heap | least) < 0 ? UNKNOWN : Math.max((int) (share * (heap / MIB)) * MIB, least);
        } catch (NumberFormatException malformed) {
            usual = UNKNOWN;
        }
        long formerName = amount("spark.yarn." + role + ".memoryOverhead", MIB, usual);
        return amount("spark." + role + ".memoryOverhead", MIB, formerName);
    }

    private String text(String key) {
        Object value = settings.get(key);
        return value instanceof String ? ((String) value).trim().toLowerCase(Locale.ROOT) : null;
    }

    private boolean isOn(String key) {
        return "true".equals(text(key));
    }

    /** Reads such as "512", "2g" or "100mb". `unit` is for a bare number. */
    private long amount(String key, long unit, long otherwise) {
        String text = text(key);
        if (text == null) {
            return otherwise;
        }
        int end = text.length();
        if (text.endsWith("b")) {
            unit = 1;
            end--;
        }
        int power = end == 0 ? 0 : "kmgtp".indexOf(text.charAt(end - 1)) + 1;
        if (power > 0) {
            unit = 1L << 10 * power;
            end--;
        }
        try {
            long number = Long.parseLong(text.substring(0, end));
            return number < 0 || number > (1L << 60) / unit ? UNKNOWN : number * unit;
        } catch (NumberFormatException malformed) {
            return UNKNOWN;
        }
    }
}
