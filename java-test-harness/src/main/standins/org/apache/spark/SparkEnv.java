package org.apache.spark;

import java.util.Scanner;
import java.util.concurrent.ConcurrentHashMap;

/** Has the fields through which Spark's settings are reached. */
public final class SparkEnv {
    private final String executorId = System.getenv().getOrDefault("EXECUTOR_ID", "driver");
    private final Conf conf = new Conf();

    private static final class Conf {
        private final ConcurrentHashMap<String, String> settings = new ConcurrentHashMap<>();
    }

    /** Starts an application for each line `ID NAME` of stdin. Any other line stops it. */
    public static void obey() throws ClassNotFoundException {
        Class.forName("org.apache.spark.SparkEnv$", false, SparkEnv.class.getClassLoader())
            .getMethods();
        for (Scanner lines = new Scanner(System.in, "UTF-8"); lines.hasNextLine();) {
            String[] words = lines.nextLine().split(" ", 2);
            SparkEnv env = null;
            if (words.length == 2) {
                env = new SparkEnv();
                env.conf.settings.put("spark.app.name", words[1]);
                env.conf.settings.put("spark.app.id", words[0]);
            }
            SparkEnv$.MODULE$.set(env);
            System.out.println(env == null ? "stopped" : "started");
        }
    }
}

/** What Scala makes of `object SparkEnv`. */
final class SparkEnv$ {
    static final SparkEnv$ MODULE$ = new SparkEnv$();

    static {
        System.out.println("initialisedBy=" + Thread.currentThread().getName());
    }

    private volatile SparkEnv env;

    void set(SparkEnv env) {
        this.env = env;
    }
}
