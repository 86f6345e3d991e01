"""The SQLAlchemy tables that statements are built from."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import sqlalchemy as sa
from django.db import models
from django.test.utils import isolate_apps

from recalc.sql import table_of


@isolate_apps("orders")
def test_threads_that_ask_at_once_get_the_same_table(monkeypatch):
    class Parcel(models.Model):  # noqa: DJ008
        class Meta:
            app_label = "orders"

    both_building, metadata = Barrier(2), sa.MetaData
    monkeypatch.setattr(sa, "MetaData", lambda: (both_building.wait(60), metadata())[1])
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(table_of, [Parcel, Parcel])
    assert first is second is table_of(Parcel)
