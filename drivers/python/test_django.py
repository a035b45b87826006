import os
from contextlib import closing

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connections, models, transaction
from test_scenarios import Scenarios

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "django.contrib.sessions"],
)
django.setup()


class Item(models.Model):
    id = models.IntegerField(primary_key=True)
    name = models.TextField()

    class Meta:
        app_label = "shop"
        db_table = "items"


class TestDjango(Scenarios):
    def connect(self):
        connections["default"].ensure_connection()
        return closing(connections["default"])

    def query(self, connection, sql):
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.description and cursor.fetchall()

    def migrate(self, connection):
        call_command("migrate", verbosity=0)
        assert self.query(connection, "SELECT count(*) FROM django_migrations WHERE app = 'sessions'") == [(1,)]

    def test_atomic_updates_go_on_after_alter_table(self):
        def work(connection, number, meet):
            for turn in range(10):
                with transaction.atomic():
                    item = Item.objects.select_for_update().get(id=number + 1)
                    item.name += "!"
                    item.save()
                if turn == 6 and meet() == 0:
                    self.query(connection, "ALTER TABLE items ALTER name TYPE varchar(50)")
            assert Item.objects.get(id=number + 1).name == f"item {number + 1}" + "!" * 10

        self.together(work)

    def test_an_iterator_reads_every_row_in_a_transaction(self):
        def work(connection, number, meet):
            with transaction.atomic():
                assert len(list(Item.objects.filter(id__gt=number).iterator(chunk_size=100))) == 1000 - number

        self.together(work)

    def test_an_iterator_reads_every_row_outside_a_transaction(self):
        def work(connection, number, meet):
            assert len(list(Item.objects.filter(id__gt=number).iterator(chunk_size=100))) == 1000 - number

        self.together(work)
