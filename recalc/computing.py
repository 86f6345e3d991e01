"""Loads rows in one snapshot and computes them, with no lock held. Nothing is written here."""

import logging
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db import InterfaceError, OperationalError, connections

from recalc.clock import now_ms
from recalc.errors import PermanentError, TransientError
from recalc.report import Report
from recalc.sql.derived import Standing
from recalc.sql.statement import snapshot

if TYPE_CHECKING:
    from recalc.job import Job

logger = logging.getLogger("recalc")

Failure = PermanentError | TransientError
DATABASE_DOWN = (OperationalError, InterfaceError)


@dataclass
class Round:
    """The outcomes from one snapshot. A row with no outcome was not reached in time."""

    read_at_ms: int
    standings: dict[Any, Standing]
    results: dict[Any, Mapping[str, Any]] = field(default_factory=dict)
    failures: dict[Any, Failure] = field(default_factory=dict)


def rounds(
    job: "Job[Any]", keys: Collection[Any], report: Report, *, stale_only: bool = True
) -> Iterator[Round]:
    """Compute the rows that exist and are not frozen, in as many rounds as `load` wants."""
    groups = [list(keys)]
    while groups:
        group = groups.pop()
        with report.timing("load"):
            round_, inputs, error = _load(job, group, stale_only)
        asked = list(round_.standings)
        if error and len(asked) > 1:
            groups += asked[len(asked) // 2 :], asked[: len(asked) // 2]
        elif error or (asked and not inputs):
            error = error or PermanentError(f"{type(job).__name__}.load() left out this key.")
            round_.failures = dict.fromkeys(asked, as_failure(error))
            yield round_
        elif asked:
            if left_out := [key for key in asked if key not in inputs]:
                groups.append(left_out)
                report.counts["loads_split"] += 1
            with report.timing("compute"):
                (_compute_remotely if job.remote else _compute)(job, inputs, round_)
            yield round_


def as_failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, (ConnectionError, TimeoutError, *DATABASE_DOWN)):
        return TransientError(message)
    logger.error("Parking a row after an unexpected error.", exc_info=error)
    return PermanentError(message, "unexpected")


def _load(
    job: "Job[Any]", keys: list[Any], stale_only: bool
) -> tuple[Round, dict[Any, Any], Exception | None]:
    with snapshot():
        round_ = Round(
            now_ms(),
            {
                row.key: row
                for row in job.rows.read(keys)
                if (row.stale if stale_only else not row.frozen)
            },
        )
        try:
            loaded = job.load(list(round_.standings)) if round_.standings else {}
        except DATABASE_DOWN:
            raise
        except Exception as error:
            return round_, {}, error
    return round_, {key: loaded[key] for key in round_.standings if key in loaded}, None


def _compute(job: "Job[Any]", inputs: Mapping[Any, Any], round_: Round) -> None:
    for key, data in inputs.items():
        try:
            round_.results[key] = job.compute(data)
        except Exception as error:
            round_.failures[key] = as_failure(error)


def _compute_remotely(job: "Job[Any]", inputs: Mapping[Any, Any], round_: Round) -> None:
    def call(data: Any) -> Mapping[str, Any]:
        try:
            return job.compute(data)
        finally:
            connections.close_all()

    deadline_s = job.policy.remote_deadline_ms / 1000
    pool = ThreadPoolExecutor(job.concurrency, thread_name_prefix=f"recalc-{job.name}")
    calls = {key: pool.submit(call, data) for key, data in inputs.items()}
    wait(calls.values(), timeout=deadline_s)
    pool.shutdown(wait=False, cancel_futures=True)
    for key, future in calls.items():
        if future.cancelled():
            continue
        try:
            round_.results[key] = future.result(timeout=0)
        except Exception as error:
            late = TransientError(f"No answer within {deadline_s:g} seconds.")
            round_.failures[key] = as_failure(error) if future.done() else late
