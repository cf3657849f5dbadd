package java.lang;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;

/**
 * Advice for a Spark driver's listener bus. It runs on the scheduler's thread, and copies numbers
 * and strings out of the events. Those that do not concern it cost a comparison of their class.
 */
public final class JvmpulseSparkStages {
    private static final String SET = "spark_driver";
    private static final String EVENT = "org.apache.spark.scheduler.SparkListener";
    private static final int MAX_UNDER_WAY = 4096;
    /** One more than a record takes, so that the rest is seen to be lost. */
    private static final int MAX_OPERATORS = 65;
    /** As in stages.c. */
    private static final int RUNNING = 0;
    private static final int SUCCEEDED = 1;
    private static final int FAILED = 2;

    private static final JvmpulseScalaValues SCALA = new JvmpulseScalaValues(SET);
    private static final JvmpulseMember JOB_ID = field("jobId");
    private static final JvmpulseMember STAGE_IDS = field("stageIds");
    private static final JvmpulseMember STAGE_INFO = field("stageInfo");
    private static final JvmpulseMember PROPERTIES = field("properties");
    private static final JvmpulseMember STAGE_ID = field("stageId");
    private static final JvmpulseMember ATTEMPT = field("attemptId", "stageAttemptId");
    private static final JvmpulseMember NAME = field("name");
    private static final JvmpulseMember TASK_COUNT = field("numTasks");
    private static final JvmpulseMember SUBMITTED = field("submissionTime");
    private static final JvmpulseMember COMPLETED = field("completionTime");
    private static final JvmpulseMember FAILURE = field("failureReason");
    private static final JvmpulseMember RDDS = field("rddInfos");
    private static final JvmpulseMember ID = field("id");
    private static final JvmpulseMember SHUFFLE = field("shuffleDepId");
    private static final JvmpulseMember SCOPE = field("scope");
    private static final JvmpulseMember REASON = field("reason");

    /** Guards both maps, which hold what is under way. */
    private static final Object LOCK = new Object();
    private static final TreeMap<Integer, Set<Object>> STAGES_BY_JOB = new TreeMap<>();
    private static final TreeMap<Long, Attempt> ATTEMPTS = new TreeMap<>();

    /** What the event at an attempt's end does not tell. A number below 0 is not known. */
    private static final class Attempt {
        int job = -1;
        long query = -1;
        int lostTasks = -1;
        String description;
        String[] operators;
    }

    private JvmpulseSparkStages() {}

    private static JvmpulseMember field(String... names) {
        return JvmpulseMember.field(SET, names);
    }

    /** Another SparkContext numbers its jobs and stages from 0 again. */
    public static void environmentSet(Object environment) {
        if (environment == null) {
            synchronized (LOCK) {
                STAGES_BY_JOB.clear();
                ATTEMPTS.clear();
            }
            contextStopped();
        }
    }

    public static void posted(Object event) {
        switch (event.getClass().getName()) {
            case EVENT + "TaskEnd":
                taskEnded(event);
                break;
            case EVENT + "JobStart":
                put(STAGES_BY_JOB, JOB_ID.getInt(event),
                    new HashSet<>(SCALA.itemsOf(STAGE_IDS.get(event))));
                break;
            case EVENT + "JobEnd":
                remove(STAGES_BY_JOB, JOB_ID.getInt(event));
                break;
            case EVENT + "StageSubmitted":
                submitted(STAGE_INFO.get(event), (Properties) PROPERTIES.get(event));
                break;
            case EVENT + "StageCompleted":
                completed(STAGE_INFO.get(event));
                break;
            default:
                break;
        }
    }

    private static void taskEnded(Object event) {
        if (!JvmpulseScalaValues.is(REASON.get(event), "org.apache.spark.ExecutorLostFailure")) {
            return;
        }
        Long key = keyOf(event);
        synchronized (LOCK) {
            Attempt attempt = ATTEMPTS.get(key);
            if (attempt != null) {
                attempt.lostTasks++;
            }
        }
    }

    /** A stage with nothing left to compute has no such time, and Spark shows it as skipped. */
    private static void submitted(Object info, Properties properties) {
        if (timeOf(SUBMITTED, info) < 0) {
            return;
        }
        Attempt attempt = new Attempt();
        attempt.job = jobOf(STAGE_ID.getInt(info));
        attempt.lostTasks = 0;
        String jobScope = null;
        if (properties != null) {
            attempt.description = properties.getProperty("spark.job.description");
            attempt.query = numberOf(properties.getProperty("spark.sql.execution.id"));
            jobScope = attempt.query < 0 ? null : properties.getProperty("spark.rdd.scope");
        }
        attempt.operators = operatorsOf(info, jobScope);
        put(ATTEMPTS, keyOf(info), attempt);
        report(info, attempt, RUNNING);
    }

    private static void completed(Object info) {
        Attempt attempt = remove(ATTEMPTS, keyOf(info));
        if (timeOf(SUBMITTED, info) < 0) {
            return;
        }
        if (attempt == null) { // It was submitted before the agent came.
            attempt = new Attempt();
            attempt.operators = operatorsOf(info, null);
        }
        report(info, attempt, SCALA.valueOf(FAILURE.get(info)) == null ? SUCCEEDED : FAILED);
    }

    /** The scheduler runs a stage for the earliest of the active jobs that need it. */
    private static int jobOf(Integer stage) {
        synchronized (LOCK) {
            for (Map.Entry<Integer, Set<Object>> job : STAGES_BY_JOB.entrySet()) {
                if (job.getValue().contains(stage)) {
                    return job.getKey();
                }
            }
        }
        return -1;
    }

    /** An RDD is made after those that it reads. One operator may make several. */
    private static String[] operatorsOf(Object info, String jobScope) {
        TreeMap<Integer, Object> scopes = new TreeMap<>();
        for (Object rdd : SCALA.itemsOf(RDDS.get(info))) {
            scopes.put(ID.getInt(rdd), SCALA.valueOf(SCOPE.get(rdd)));
        }
        // The RDD that collects the rows of a subquery or a broadcast has the scope of whichever
        // operator asked for them. That one runs in another stage.
        Object last = scopes.isEmpty() ? null : scopes.lastEntry().getValue();
        if (last != null && jobScope != null && isResultStage(info)
            && jobScope.startsWith("{\"id\":\"".concat((String) ID.get(last)).concat("\""))) {
            scopes.pollLastEntry();
        }
        Set<Object> seen = new HashSet<>();
        List<String> names = new ArrayList<>();
        for (Object scope : scopes.values()) {
            if (scope == null || names.size() >= MAX_OPERATORS || !seen.add(scope)) {
                continue;
            }
            List<String> generated = JvmpulseSparkCode.operatorsOf(scope);
            String name = (String) NAME.get(scope);
            if (generated != null) {
                names.addAll(generated);
            } else if (!"mapPartitionsInternal".equals(name)) { // Spark SQL's way to collect rows.
                names.add(name);
            }
        }
        return names.toArray(new String[0]);
    }

    private static boolean isResultStage(Object info) {
        return SHUFFLE.isIn(info) && SCALA.valueOf(SHUFFLE.get(info)) == null;
    }

    private static Long keyOf(Object owner) {
        return (long) STAGE_ID.getInt(owner) << 32 | ATTEMPT.getInt(owner);
    }

    private static long timeOf(JvmpulseMember member, Object info) {
        Object time = SCALA.valueOf(member.get(info));
        return time instanceof Long ? (Long) time : -1;
    }

    private static long numberOf(String text) {
        try {
            return text == null ? -1 : Long.parseLong(text);
        } catch (NumberFormatException e) {
            return -1;
        }
    }

    /** The lowest id makes room, so entries whose end was missed cannot fill the map for good. */
    private static <K, V> void put(TreeMap<K, V> map, K key, V value) {
        synchronized (LOCK) {
            map.put(key, value);
            if (map.size() <= MAX_UNDER_WAY) {
                return;
            }
            map.pollFirstEntry();
        }
        dropped();
    }

    private static <K, V> V remove(Map<K, V> map, K key) {
        synchronized (LOCK) {
            return map.remove(key);
        }
    }

    private static void report(Object info, Attempt attempt, int status) {
        long[] numbers = {STAGE_ID.getInt(info), ATTEMPT.getInt(info), attempt.job, attempt.query,
            TASK_COUNT.getInt(info), timeOf(SUBMITTED, info), timeOf(COMPLETED, info),
            attempt.lostTasks};
        send(status, numbers, attempt.description, (String) NAME.get(info), attempt.operators);
    }

    /** The numbers are in the order of `number_fields` in stages.c. */
    private static native void send(
        int status, long[] numbers, String description, String callSite, String[] operators);

    private static native void dropped();

    private static native void contextStopped();
}
