"""Plays the clock and the workers' faults, so that a race needs no sleep to happen."""

import threading
from contextlib import contextmanager

from django.db import connection
from django.db.models import F

from orders.totals.job import totals_job
from recalc.engine.drain import drain_all
from recalc.engine.registry import jobs
from recalc.schedule import leases
from recalc.schedule.backlog import Backlog, Claim
from recalc.schedule.connection import breaker, client
from recalc.worker.sweeper import sweep

LEASES = "recalc:leases"

# The engine's side of `totals_job`.
registered = jobs["totals"]


def key(name, job=registered):
    return f"recalc:job:{job.name}:{name}"


def counter(name):
    return int(client().hget(key("counters"), name) or 0)


def token(order_id):
    return client().get(key(f"token:{order_id}"))


def due_at(order_id):
    return client().zscore(key("due"), order_id)


def deadline(order_id):
    return int(client().hget(key("waiting"), order_id))


def set_policy(monkeypatch, job=registered, **changes):
    """Windows of minutes by default, so that only `advance` makes anything fall due."""
    slow = {"quiet_ms": 75_000, "max_wait_ms": 500_000, "lease_ms": 1_000_000, "linger_ms": 0}
    policy = job.policy.model_copy(update=slow | changes)
    monkeypatch.setattr(job, "policy", policy)
    monkeypatch.setattr(job, "backlog", Backlog(job.name, policy, job.rows.parse_key))
    monkeypatch.setattr(breaker, "rest_until", 0.0)
    return policy


def advance(ms, job=registered):
    """Let time pass, by back-dating every time that Redis and the database hold."""
    redis = client()
    for name in key("due", job), LEASES:
        if scores := redis.zrange(name, 0, -1, withscores=True):
            redis.zadd(name, {member: score - ms for member, score in scores})
    for name in key("waiting", job), key("held", job):
        if times := redis.hgetall(name):
            redis.hset(name, mapping={row: int(time) - ms for row, time in times.items()})
    job.model.objects.pending().update(
        not_before_ms=F("not_before_ms") - ms, stale_since_ms=F("stale_since_ms") - ms
    )


def pass_quiet_window():
    advance(registered.policy.quiet_ms + 1000)


def claim(slots=100):
    claimed = registered.backlog.claim(slots, slots)
    return claimed if isinstance(claimed, Claim) else None


def expire_leases():
    """Returns the batches whose message a dispatcher would send again."""
    client().zadd(LEASES, dict.fromkeys(client().zrange(LEASES, 0, -1), 0) or {"none": 0})
    return leases.expire(registered.policy.lease_ms)


def drain_now(job=registered):
    drain_all(job)


def sweep_now():
    sweep(registered)


class Elsewhere(threading.Thread):
    """Runs a function on a database connection of its own. `result()` waits for it."""

    def __init__(self, function, *args, **kwargs):
        super().__init__(daemon=True)
        self._call = lambda: function(*args, **kwargs)
        self._value = self._error = None
        self.start()

    def run(self):
        try:
            self._value = self._call()
        except BaseException as error:
            self._error = error
        finally:
            connection.close()

    def result(self):
        self.join(60)
        assert not self.is_alive(), "The other thread is stuck."
        if self._error:
            raise self._error
        return self._value


@contextmanager
def paused_run(function, *args):
    """Run `function` elsewhere, held in its first compute until the block ends."""
    reached, resume = threading.Event(), threading.Event()
    compute = totals_job.compute

    def held(data):
        del totals_job.compute
        reached.set()
        assert resume.wait(60)
        return compute(data)

    totals_job.compute = held
    run = Elsewhere(function, *args)
    try:
        assert reached.wait(60), "The run never came to compute."
        yield run
    finally:
        resume.set()
        run.result()
