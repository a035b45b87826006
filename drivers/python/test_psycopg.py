from threading import Timer

import psycopg
import pytest
from psycopg import errors
from psycopg_pool import ConnectionPool
from test_scenarios import CLIENTS, URL, Scenarios


class TestPsycopg(Scenarios):
    @pytest.fixture(autouse=True)
    def pool(self):
        with ConnectionPool(URL, min_size=CLIENTS, check=ConnectionPool.check_connection) as pool:
            self.connect = pool.connection
            yield

    def query(self, connection, sql):
        with connection.transaction():
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()

    def migrate(self, connection):
        self.query(connection, "CREATE TABLE IF NOT EXISTS versions (n int PRIMARY KEY)")
        self.query(connection, "INSERT INTO versions SELECT count(*) FROM versions")

    def test_a_statement_is_prepared_again_after_alter_table(self):
        def work(connection, number, meet):
            select = f"SELECT * FROM items WHERE id = {number + 1}"
            for _ in range(10):  # psycopg prepares from the sixth
                assert self.query(connection, select) == [(number + 1, f"item {number + 1}")]
            if meet() == 0:
                self.query(connection, "ALTER TABLE items ADD price int DEFAULT 7")
            meet()
            try:
                rows = self.query(connection, select)
            except errors.FeatureNotSupported:  # the rollback empties psycopg's cache
                rows = self.query(connection, select)
            assert rows[0][2] == 7

        self.together(work)

    def test_a_named_cursor_reads_every_row(self):
        def work(connection, number, meet):
            with connection.cursor("ids") as cursor:
                assert len(list(cursor.execute("SELECT id FROM items WHERE id > %s", [number]))) == 1000 - number

        self.together(work)

    def test_copy_and_pipelines_work_with_a_temporary_table(self):
        def work(connection, number, meet):
            connection.execute("CREATE TEMP TABLE staging (n int) ON COMMIT DROP")
            with connection.cursor().copy("COPY staging FROM STDIN") as copy:
                copy.write_row([number])
            connection.cursor().executemany("INSERT INTO staging VALUES (%s)", [[1]] * 50)
            assert connection.execute("SELECT sum(n) FROM staging").fetchone() == (number + 50,)

        self.together(work)

    def test_every_listener_hears(self):
        def work(connection, number, meet):
            self.query(connection, "LISTEN jobs")
            if meet() == 0:
                with psycopg.connect(URL) as sender:
                    sender.execute("NOTIFY jobs, 'wake up'")
            assert [heard.payload for heard in connection.notifies(timeout=60, stop_after=1)] == ["wake up"]

        self.together(work)

    def test_a_cancelled_query_leaves_its_connection_usable(self):
        def work(connection, number, meet):
            connection.autocommit = True
            Timer(0.5, connection.cancel_safe).start()
            with pytest.raises(errors.QueryCanceled):
                connection.execute("SELECT pg_sleep(600)")
            assert self.query(connection, "SELECT 1") == [(1,)]

        self.together(work)
