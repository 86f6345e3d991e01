"""Loads rows in one snapshot and computes them, with no lock held. Nothing is written here."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import connections

from recalc.clock import now_ms
from recalc.compat.django import reading_the_primary
from recalc.engine.failures import report_failure
from recalc.engine.install import trigger_patterns
from recalc.engine.isolate import isolate
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.errors import PermanentError, TransientError
from recalc.outages import is_outage
from recalc.sql.derived import RowState
from recalc.sql.statement import snapshot
from recalc.watching.reads import noting_tables

# The result for a key whose source row is gone, or that never had one. Its state row is deleted.
NOTHING: Mapping[str, Any] = defaultdict(lambda: None)

Failure = PermanentError | TransientError


@dataclass
class Outcomes:
    """The outcomes from one snapshot. A row with no outcome was not reached in time."""

    read_at_ms: int
    rows: dict[Any, RowState]
    results: dict[Any, Mapping[str, Any]] = field(default_factory=dict)
    failures: dict[Any, Failure] = field(default_factory=dict)
    inputs: dict[Any, Any] = field(default_factory=dict)
    # Whether `migrate` last ran with another declaration than this process has, as in a deploy.
    superseded: bool = False


class _LoadError(Exception):
    """Carries the rows of the snapshot in which `load` failed."""

    def __init__(self, outcomes: Outcomes, error: Exception) -> None:
        self.outcomes, self.error = outcomes, error


def compute(
    job: RegisteredJob, keys: Collection[Any], report: Report, *, pending_only: bool = True
) -> Iterator[Outcomes]:
    """Compute the rows that exist and are not frozen, in as many snapshots as `load` wants."""
    load = partial(_load, job, report, pending_only)
    waiting = list(keys)
    while waiting:
        asked, waiting = waiting, []
        for outcomes in isolate(asked, load, partial(_fail_to_load, job)):
            inputs = outcomes.inputs
            if inputs and (left_out := [key for key in outcomes.rows if key not in inputs]):
                waiting += left_out
                report.counts["loads_split"] += 1
            with report.timing("compute"):
                (_compute_remotely if job.remote else _compute)(job, outcomes, report)
            if outcomes.rows:
                yield outcomes


def as_failure(job: RegisteredJob, key: Any, error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    message = f"{type(error).__name__}: {error}"
    if is_transient(error):
        return TransientError(message)
    report_failure(job.name, key, error)
    return PermanentError(message, "unexpected")


def is_transient(error: Exception) -> bool:
    return isinstance(error, TransientError | ConnectionError | TimeoutError) or is_outage(error)


def _load(job: RegisteredJob, report: Report, pending_only: bool, keys: list[Any]) -> Outcomes:
    with report.timing("load"), snapshot():
        outcomes = Outcomes(now_ms(), {})
        if pending_only:
            rows, outcomes.superseded = job.rows.read_pending(keys, *trigger_patterns(job))
        else:
            rows = job.rows.read(keys)
        outcomes.rows = {row.key: row for row in rows if not row.frozen}
        try:
            with noting_tables(report.tables):
                loaded = job.definition.load(list(outcomes.rows)) if outcomes.rows else {}
        except Exception as error:
            if is_outage(error):
                raise
            raise _LoadError(outcomes, error) from error
    outcomes.inputs = {key: loaded[key] for key in outcomes.rows if key in loaded}
    if not outcomes.inputs:
        left_out = PermanentError(f"{type(job.definition).__name__}.load() left out this key.")
        outcomes.failures = dict.fromkeys(outcomes.rows, left_out)
    return outcomes


def _fail_to_load(job: RegisteredJob, key: Any, raised: Exception) -> Outcomes:
    if not isinstance(raised, _LoadError):
        raise raised
    raised.outcomes.failures[key] = as_failure(job, key, raised.error)
    return raised.outcomes


def _compute(job: RegisteredJob, outcomes: Outcomes, report: Report) -> None:
    with reading_the_primary(), noting_tables(report.tables):
        for key, data in outcomes.inputs.items():
            try:
                outcomes.results[key] = job.definition.compute(data)
            except Exception as error:
                outcomes.failures[key] = as_failure(job, key, error)


def _compute_remotely(job: RegisteredJob, outcomes: Outcomes, report: Report) -> None:
    def call(data: Any) -> Mapping[str, Any]:
        try:
            with reading_the_primary(), noting_tables(report.tables):
                return job.definition.compute(data)
        finally:
            connections.close_all()

    deadline_s = job.policy.remote_deadline_ms / 1000
    pool = ThreadPoolExecutor(job.definition.concurrency, thread_name_prefix=f"recalc-{job.name}")
    calls = {key: pool.submit(call, data) for key, data in outcomes.inputs.items()}
    wait(calls.values(), timeout=deadline_s)
    pool.shutdown(wait=False, cancel_futures=True)
    for key, future in calls.items():
        if future.cancelled():
            continue
        try:
            outcomes.results[key] = future.result(timeout=0)
        except Exception as error:
            late = TransientError(f"No answer within {deadline_s:g} seconds.")
            outcomes.failures[key] = as_failure(job, key, error) if future.done() else late
