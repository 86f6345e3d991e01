"""Plants drift, and plays the workers' part in an audit, in this process."""

from django.db import connection

from recalc.audit import runs
from recalc.audit.chores import continue_audits
from recalc.watching.inbox import ALL_JOBS, unwatched
from tests.support.engine import registered


def finish(run):
    while continue_audits():
        pass
    run.refresh_from_db()
    return run


def audit(job=registered, **options):
    run = finish(runs.start(job, **options)[0])
    assert run.finished_at
    return run


def raw(query, *parameters):
    """Write behind the triggers' back."""
    with unwatched(ALL_JOBS), connection.cursor() as cursor:
        cursor.execute(query, parameters)


def tamper(*ids):
    for order_id in ids:
        raw("UPDATE orders_line SET unit_price = 12 WHERE order_id = %s", order_id)


def counts(run):
    return run.checked, run.drifted, run.repaired, run.skipped


def found(run):
    return {int(key): kind for key, kind in run.findings.values_list("key", "kind")}
