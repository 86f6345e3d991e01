"""An edit reads only its own rows, though its statements were planned on empty tables."""

import pytest
from django.db import connection

from recalc.sql.prepared import REPLAN_FACTOR
from tests.support.api import Api
from tests.support.audits import raw
from tests.support.orders import make_order
from tests.support.plans import rows_read

ROWS = 5000
GROWTH = {
    "orders_order": """(reference, customer, currency, country, region, postal_code,
        prices_include_tax, tax_exempt, shipping_method)
        SELECT n, '', 'EUR', '', '', '', false, false, ''""",
    "orders_idempotencyrecord": """(caller_id, key, fingerprint, status, headers, body)
        SELECT (SELECT min(caller_id) FROM orders_idempotencyrecord), n, '', 202, '{}', ''""",
}


def test_plans_follow_their_tables_as_they_grow(transactional_db):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite keeps no plans.")
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM FULL {', '.join(GROWTH)}")  # as new, whatever earlier tests left
    connection.close()
    api, order = Api(), make_order()

    def edit(name):
        headers = {"Idempotency-Key": name}
        assert api.patch(f"/orders/{order}", {"reference": name}, **headers).status_code == 202

    edit("first")
    for table, rows in GROWTH.items():
        raw(f"INSERT INTO {table} {rows} FROM generate_series(1, {ROWS}) n")
    for number in range(REPLAN_FACTOR):
        edit(f"next {number}")

    before = rows_read(*GROWTH)
    edit("last")
    assert 0 < rows_read(*GROWTH) - before < 50
