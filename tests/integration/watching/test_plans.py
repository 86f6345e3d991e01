"""A page of the inbox costs the same however many changes wait behind it."""

import pytest
from django.db import connection

from recalc.engine.drain import PAGE, drain
from recalc.engine.registry import jobs
from recalc.models import Change
from recalc.watching.inbox import record
from tests.support.plans import rows_read

BACKLOG = 30 * PAGE


@pytest.mark.parametrize("direct", [True, False])
def test_a_burst_is_read_a_page_at_a_time(transactional_db, cart, direct):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite plans without statistics.")
    job = next(job for job in jobs.values() if job.rows.source is type(cart))
    watch = next(each for each in job.watches if each.direct == direct and not each.lookup)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE recalc_change")  # empty, as on any site that keeps up
    record(watch.name, (str(cart.pk + 1000 + number) for number in range(BACKLOG)))

    before = rows_read("recalc_change")
    assert drain(job)

    assert rows_read("recalc_change") - before < BACKLOG / 2
    assert Change.objects.count() == BACKLOG - PAGE
