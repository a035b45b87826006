"""What every blocking Python driver must do. Each driver's test class inherits Scenarios."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

URL = os.environ["DATABASE_URL"]
CLIENTS = int(os.environ["CLIENTS"])


class Scenarios:
    """A subclass has connect(), a context manager, and query(connection, sql), which commits and returns any rows."""

    def together(self, work):
        """Calls work(connection, number, meet) for every client at once. meet() waits for all the others."""
        barrier = Barrier(CLIENTS)

        def client(number):
            try:
                with self.connect() as connection:
                    barrier.wait()
                    work(connection, number, barrier.wait)
            except BaseException:
                barrier.abort()
                raise

        with ThreadPoolExecutor(CLIENTS) as threads:
            runs = [threads.submit(client, number) for number in range(CLIENTS)]
        if errors := [run.exception() for run in runs if run.exception()]:
            raise BaseExceptionGroup("clients failed", errors)

    def test_migrations_take_turns_under_an_advisory_lock(self):
        def work(connection, number, meet):
            self.query(connection, "SELECT pg_advisory_lock(42)")
            self.migrate(connection)
            assert self.query(connection, "SELECT pg_advisory_unlock(42)") == [(True,)]

        self.together(work)

    def test_each_connection_keeps_its_own_setting(self):
        def work(connection, number, meet):
            self.query(connection, f"SET app.tenant = {number}")
            for _ in range(10):
                meet()
                assert self.query(connection, "SELECT current_setting('app.tenant')") == [(str(number),)]

        self.together(work)

    def test_statement_timeout_ends_a_query(self):
        def work(connection, number, meet):
            self.query(connection, "SET statement_timeout = 500")
            meet()
            with pytest.raises(Exception, match="statement timeout"):
                self.query(connection, "SELECT pg_sleep(600)")

        self.together(work)
