package jvmpulse.harness;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;

/**
 * Uses the HikariCP on the class path, with three connections. One thread borrows often and never
 * has to wait. Then two connections are leaked, and four threads take turns with the third. The
 * first turn lasts until standard input has a line or ends.
 *
 * <p>Arguments: the number of those first borrows, the milliseconds of the later turns, and
 * "virtual" or "platform". It prints the nanoseconds of one of the first borrows, and of all later
 * waits.
 */
public final class PoolUsers {
    private static final int CONNECTIONS = 3;
    private static final int DEPTH = 80;
    private static final int USERS = 4;
    private static final List<Thread> STARTED = new CopyOnWriteArrayList<>();

    private static DataSource pool;
    private static volatile Long turnsBegan;

    private PoolUsers() {}

    public static void main(String[] args) throws Exception {
        pool = openPool();
        int borrows = Integer.parseInt(args[0]);
        deep(DEPTH, () -> borrowUnhindered(borrows));
        System.out.println("borrowNanos=" + deep(DEPTH, () -> borrowUnhindered(borrows)) / borrows);

        Connection first = Tasks.start("ended", () -> deep(DEPTH, PoolUsers::leak)).get();
        Connection second = deep(DEPTH, PoolUsers::leak);
        Tasks.start("housekeeper", PoolUsers::askForMore).get();
        long nanos = Long.parseLong(args[1]) * 1_000_000;
        List<Future<Long>> users = new ArrayList<>();
        for (int i = 0; i < USERS; i++) {
            users.add(Holders.start(args[2].equals("virtual"), "user", () -> takeTurns(nanos)));
        }
        long waited = 0;
        for (Future<Long> user : users) {
            waited += user.get();
        }
        System.out.println("waited=" + waited);
        first.close();
        second.close();
    }

    private static DataSource openPool() throws Exception {
        Class<?> type = Class.forName("com.zaxxer.hikari.HikariDataSource");
        DataSource opened = (DataSource) type.getConstructor().newInstance();
        type.getMethod("setDataSource", DataSource.class).invoke(opened, dummy(DataSource.class));
        type.getMethod("setMaximumPoolSize", int.class).invoke(opened, CONNECTIONS);
        List<Connection> all = new ArrayList<>();
        while (all.size() < CONNECTIONS) {
            all.add(opened.getConnection());
        }
        for (Connection connection : all) {
            connection.close();
        }
        return opened;
    }

    /** Stands in for the database's driver. */
    private static Object dummy(Class<?> type) {
        Class<?>[] types = {type};
        return Proxy.newProxyInstance(
            PoolUsers.class.getClassLoader(), types, (proxy, method, arguments) -> {
                Class<?> result = method.getReturnType();
                if (result == boolean.class) {
                    return method.getName().matches("isValid|getAutoCommit");
                }
                if (result == int.class) {
                    return 0;
                }
                return result == Connection.class ? dummy(result) : null;
            });
    }

    private static <T> T deep(int frames, Callable<T> work) throws Exception {
        return frames == 0 ? work.call() : deep(frames - 1, work);
    }

    private static long borrowUnhindered(int times) throws SQLException {
        long start = System.nanoTime();
        for (int i = 0; i < times; i++) {
            pool.getConnection().close();
        }
        return System.nanoTime() - start;
    }

    private static Connection leak() throws SQLException {
        return pool.getConnection();
    }

    /** As the pool's own thread does when it retires a connection. That is no wait. */
    private static Object askForMore() throws ReflectiveOperationException {
        Object inner = pool.getClass().getMethod("getHikariPoolMXBean").invoke(pool);
        return inner.getClass().getMethod("addBagItem", int.class).invoke(inner, 0);
    }

    private static long takeTurns(long nanos) throws SQLException, IOException {
        STARTED.add(Thread.currentThread());
        long waited = 0;
        do {
            long start = System.nanoTime();
            Connection connection = pool.getConnection();
            waited += System.nanoTime() - start;
            if (turnsBegan == null) {
                holdUntilTold();
            }
            LockSupport.parkNanos(2_000_000);
            connection.close();
        } while (System.nanoTime() - turnsBegan < nanos);
        return waited;
    }

    private static void holdUntilTold() throws IOException {
        while (STARTED.stream().filter(PoolUsers::isWaiting).count() < USERS - 1) {
            LockSupport.parkNanos(1_000_000);
        }
        System.out.println("the others wait");
        System.in.read();
        turnsBegan = System.nanoTime();
    }

    private static boolean isWaiting(Thread user) {
        return user.getState() == Thread.State.TIMED_WAITING;
    }
}
