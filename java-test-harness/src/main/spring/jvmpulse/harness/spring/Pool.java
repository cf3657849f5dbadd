package jvmpulse.harness.spring;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import javax.sql.DataSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Users of a HikariCP pool that the tests limit to three connections. */
@RestController
public class Pool {
    private final DataSource pool;
    private Connection leaked;

    public Pool(DataSource pool) throws SQLException {
        this.pool = pool;
        pool.getConnection().close(); // Starts the pool, which is no wait to measure.
    }

    @GetMapping("/pool/hold")
    public void slowReport() throws SQLException {
        try (Connection connection = borrow()) {
            query(connection);
            Measured.sleep("slowReport", 100);
        }
    }

    @GetMapping("/pool/pass")
    public void quickLookup() throws SQLException {
        try (Connection connection = borrow()) {
            query(connection);
        }
    }

    /** Takes longer than the holder, but has given its connection back by then. */
    @GetMapping("/pool/decoy")
    public void poolDecoy() throws SQLException {
        try (Connection connection = borrow()) {
            query(connection);
        }
        Measured.sleep("poolDecoy", 200);
    }

    /** Leaks one connection, however often it is called. */
    @GetMapping("/pool/leak")
    public synchronized void leak() throws SQLException {
        if (leaked == null) {
            leaked = borrow();
        }
    }

    private Connection borrow() throws SQLException {
        long start = System.nanoTime();
        Connection connection = pool.getConnection();
        Measured.since("poolWait", start);
        return connection;
    }

    private static void query(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute("SELECT 1");
        }
    }
}
