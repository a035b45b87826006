import pytest
from sqlalchemy import create_engine, select, text
from sqlalchemy.exc import NotSupportedError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from test_scenarios import CLIENTS, URL, Scenarios


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    client: Mapped[int]


class TestSQLAlchemy(Scenarios):
    @pytest.fixture(autouse=True)
    def engine(self):
        engine = create_engine(URL.replace("postgres:", "postgresql+psycopg:"), pool_size=CLIENTS)
        self.connect = engine.connect
        yield
        engine.dispose()

    def query(self, connection, sql):
        with connection.begin():
            result = connection.execute(text(sql))
            return result.returns_rows and result.all()

    def migrate(self, connection):
        with connection.begin():
            Base.metadata.create_all(connection)

    def test_a_session_goes_on_after_alter_table(self):
        def work(connection, number, meet):
            def name():
                with Session(connection) as session, session.begin():
                    return session.get(Item, number + 1).name

            assert {name() for _ in range(10)} == {f"item {number + 1}"}
            if meet() == 0:
                self.query(connection, "ALTER TABLE items ALTER name TYPE varchar(50)")
            meet()
            try:
                after = name()
            except NotSupportedError:  # the rollback empties psycopg's cache
                after = name()
            assert after == f"item {number + 1}"

        self.together(work)

    def test_a_savepoint_undoes_only_its_own_work(self):
        def work(connection, number, meet):
            with Session(connection) as session, session.begin():
                session.add_all(Order(client=number) for _ in range(20))
                savepoint = session.begin_nested()
                session.add(Order(client=number))
                session.flush()
                savepoint.rollback()
            assert self.query(connection, f"SELECT count(*) FROM orders WHERE client = {number}") == [(20,)]

        with self.connect() as connection:
            self.migrate(connection)
        self.together(work)

    def test_yield_per_reads_every_row(self):
        def work(connection, number, meet):
            with Session(connection) as session:
                items = session.scalars(select(Item).where(Item.id > number).execution_options(yield_per=100))
                assert len(list(items)) == 1000 - number

        self.together(work)
