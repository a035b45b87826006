import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorCompletionService;
import org.postgresql.PGConnection;

public class Pgjdbc {
    static final int CLIENTS = Integer.parseInt(System.getenv("CLIENTS"));
    static final String URL = "jdbc:postgresql://%s:%s/%s"
            .formatted(System.getenv("PGHOST"), System.getenv("PGPORT"), System.getenv("PGDATABASE"));

    interface Work {
        void run(Connection connection, int number, CyclicBarrier all) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        together("migrations take turns under an advisory lock", (connection, number, all) -> {
            query(connection, "SELECT pg_advisory_lock(42)");
            connection.setAutoCommit(false);
            query(connection, "CREATE TABLE IF NOT EXISTS versions (n int PRIMARY KEY)");
            query(connection, "INSERT INTO versions SELECT count(*) FROM versions");
            connection.setAutoCommit(true);
            expect(query(connection, "SELECT pg_advisory_unlock(42)"), true);
        });
        together("a statement is prepared again after ALTER TABLE", (connection, number, all) -> {
            var select = connection.prepareStatement("SELECT * FROM items WHERE id = ?");
            select.setInt(1, number + 1);
            for (int turn = 0; turn < 10; turn++) { // pgjdbc names it from the fifth
                expect(first(select.executeQuery(), 2), "item " + (number + 1));
            }
            if (all.await() == 0) query(connection, "ALTER TABLE items ADD price int DEFAULT 7");
            all.await();
            expect(first(select.executeQuery(), 3), 7);
        });
        together("a fetch size reads every row", (connection, number, all) -> {
            connection.setAutoCommit(false);
            var select = connection.prepareStatement("SELECT id FROM items");
            select.setFetchSize(100);
            int count = 0;
            for (var rows = select.executeQuery(); rows.next(); ) count++;
            connection.commit();
            expect(count, 1000);
        });
        together("a batch inserts every row", (connection, number, all) -> {
            var insert = connection.prepareStatement("INSERT INTO items (id, name) VALUES (?, 'batch " + number + "')");
            for (int n = 0; n < 500; n++) {
                insert.setInt(1, 2000 + 500 * number + n);
                insert.addBatch();
            }
            insert.executeBatch();
            expect(query(connection, "SELECT count(*) FROM items WHERE name = 'batch " + number + "'"), 500L);
        });
        together("each connection keeps its own schema and isolation level", (connection, number, all) -> {
            int level = number % 2 == 0 ? Connection.TRANSACTION_SERIALIZABLE : Connection.TRANSACTION_REPEATABLE_READ;
            query(connection, "CREATE SCHEMA tenant" + number);
            connection.setSchema("tenant" + number);
            connection.setTransactionIsolation(level);
            for (int turn = 0; turn < 10; turn++) {
                all.await();
                expect(connection.getSchema(), "tenant" + number);
                expect(connection.getTransactionIsolation(), level);
            }
        });
        together("every listener hears", (connection, number, all) -> {
            query(connection, "LISTEN jobs");
            if (all.await() == 0) query(connection, "NOTIFY jobs, 'wake up'");
            expect(connection.unwrap(PGConnection.class).getNotifications(60_000)[0].getParameter(), "wake up");
        });
        together("a query timeout cancels its query", (connection, number, all) -> {
            var sleep = connection.prepareStatement("SELECT pg_sleep(600)");
            sleep.setQueryTimeout(1);
            try {
                sleep.execute();
                throw new AssertionError("it ran to its end");
            } catch (SQLException error) {
                expect(error.getSQLState(), "57014");
            }
            expect(connection.isValid(60), true);
        });
    }

    /** Does the work of every client at once, and ends the program at the first failure. */
    static void together(String promise, Work work) throws Exception {
        var all = new CyclicBarrier(CLIENTS);
        var runs = new ExecutorCompletionService<Void>(task -> Thread.ofPlatform().daemon().start(task));
        for (int i = 0; i < CLIENTS; i++) {
            int number = i;
            runs.submit(() -> {
                try (var connection = DriverManager.getConnection(URL, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
                    all.await();
                    work.run(connection, number, all);
                }
                return null;
            });
        }
        System.out.println(promise);
        for (int i = 0; i < CLIENTS; i++) runs.take().get();
    }

    static Object query(Connection connection, String sql) throws SQLException {
        try (var statement = connection.prepareStatement(sql)) {
            return statement.execute() ? first(statement.getResultSet(), 1) : null;
        }
    }

    static Object first(ResultSet rows, int column) throws SQLException {
        rows.next();
        return rows.getObject(column);
    }

    static void expect(Object got, Object want) {
        if (!want.equals(got)) throw new AssertionError("got " + got + ", want " + want);
    }
}
