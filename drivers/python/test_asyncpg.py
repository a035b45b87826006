import asyncio

import asyncpg
import pytest
from test_scenarios import CLIENTS, URL


def together(work):
    """Awaits work(connection, number, meet) for every client at once. meet() waits for all the others."""

    async def main():
        barrier = asyncio.Barrier(CLIENTS)

        async def client(number):
            async with pool.acquire() as connection:  # its release resets the session
                await work(connection, number, barrier.wait)

        async with asyncpg.create_pool(URL, min_size=CLIENTS, max_size=CLIENTS) as pool, asyncio.TaskGroup() as tasks:
            for number in range(CLIENTS):
                tasks.create_task(client(number))

    asyncio.run(main())


def test_migrations_take_turns_under_an_advisory_lock():
    async def work(connection, number, meet):
        await connection.execute("SELECT pg_advisory_lock($1)", 42)
        await connection.execute("CREATE TABLE IF NOT EXISTS versions (n int PRIMARY KEY)")
        await connection.execute("INSERT INTO versions SELECT count(*) FROM versions")
        assert await connection.fetchval("SELECT pg_advisory_unlock($1)", 42)

    together(work)


def test_a_statement_is_prepared_again_after_alter_table():
    async def work(connection, number, meet):
        select = "SELECT * FROM items WHERE id = $1"
        assert (await connection.fetchrow(select, number + 1))["name"] == f"item {number + 1}"
        if await meet() == 0:
            await connection.execute("ALTER TABLE items ADD price int DEFAULT 7")
        await meet()
        assert (await connection.fetchrow(select, number + 1))["price"] == 7

    together(work)


def test_a_new_type_is_looked_up():
    async def work(connection, number, meet):
        if await meet() == 0:
            await connection.execute("CREATE TYPE mood AS ENUM ('calm', 'busy')")
        await meet()
        assert await connection.fetchval("SELECT $1::mood[]", ["busy"]) == ["busy"]

    together(work)


def test_a_cursor_reads_every_row():
    async def work(connection, number, meet):
        async with connection.transaction():
            assert len([row async for row in connection.cursor("SELECT id FROM items WHERE id > $1", number)]) == 1000 - number

    together(work)


def test_each_connection_keeps_its_own_setting_until_it_is_reset():
    async def work(connection, number, meet):
        await connection.execute("SELECT set_config('app.tenant', $1, false)", str(number))
        for _ in range(5):
            await meet()
            assert await connection.fetchval("SELECT current_setting('app.tenant')") == str(number)
        await connection.reset()
        assert not await connection.fetchval("SELECT current_setting('app.tenant', true)")

    together(work)


def test_every_listener_hears():
    async def work(connection, number, meet):
        heard = asyncio.Queue()
        await connection.add_listener("jobs", lambda *notification: heard.put_nowait(notification[-1]))
        if await meet() == 0:
            await connection.execute("NOTIFY jobs, 'wake up'")
        assert await heard.get() == "wake up"

    together(work)


def test_a_timeout_cancels_its_query():
    async def work(connection, number, meet):
        with pytest.raises(TimeoutError):
            await connection.fetchval("SELECT pg_sleep(600)", timeout=0.5)
        assert await connection.fetchval("SELECT 1") == 1

    together(work)
