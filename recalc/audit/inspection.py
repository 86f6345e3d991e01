"""Recomputes a stretch of keys and compares with what is stored. Nothing is written here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from time import monotonic
from typing import Any, Literal, NamedTuple

from django.db import models
from django.db.models import Q

from recalc.audit.models import Drift
from recalc.computing import DATABASE_DOWN, Round, rounds
from recalc.errors import TransientError
from recalc.job import Job
from recalc.models import PARKED, STALE
from recalc.report import Report
from recalc.sql import snapshot
from recalc.states import State

# Computing again would only kill this worker too, or yield what still cannot be stored.
_LEFT_ALONE = STALE | Q(frozen=True) | (PARKED & Q(error_code__in=["crashed", "unstorable"]))


class Suspect(NamedTuple):
    """A row that has drifted, unless it was touched after it was read."""

    kind: Drift
    # `None` for a row that has no derived row.
    generation: int | None
    message: str = ""
    # The computed value of each field that differs.
    computed: Mapping[str, Any] = {}


Verdict = Suspect | Literal["checked", "skipped", "unchecked"]


@dataclass
class Inspection:
    # The last key that has been dealt with.
    reached: Any
    finished: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    suspects: dict[Any, Suspect] = field(default_factory=dict)
    report: Report = field(default_factory=Report)


def keys_after(model: type[models.Model], after: Any) -> models.QuerySet[Any, Any]:
    keys = models.QuerySet(model).order_by("pk").values_list("pk", flat=True)
    return keys if after is None else keys.filter(pk__gt=after)


class Inspector:
    """Takes an inspection on, a page at a time, up to the key `through`."""

    def __init__(self, job: Job[Any], after: Any, through: Any) -> None:
        self.inspection = Inspection(reached=after)
        self._job = job
        self._through = through

    def check_page(self, size: int, stop_at: float) -> None:
        """Check `size` rows, or fewer if they take until `stop_at`, but at least one."""
        keys, wanted = self._read_page(size)
        asked = [key for key in keys if wanted.get(key)]
        verdicts: dict[Any, Verdict] = {}
        unreached: set[Any] = set()
        for round_ in rounds(self._job, asked, self.inspection.report, stale_only=False):
            with self.inspection.report.timing("write"):
                verdicts |= self._judge(round_)
            if monotonic() > stop_at and asked[0] in verdicts:
                unreached = set(asked)
                break
            unreached |= round_.standings.keys()
        unreached -= verdicts.keys()

        done = list(takewhile(lambda key: key not in unreached, keys))
        for key in done:
            missing = Suspect(Drift.MISSING, None) if key not in wanted else None
            self._count(key, missing or verdicts.get(key, "skipped"))
        self._advance(done, is_last=len(done) == len(keys) < size)

    def give_up_on_next(self) -> None:
        """Report the next row without computing it."""
        keys, _ = self._read_page(1)
        for row in self._job.rows.read(keys):
            message = "Computing this killed or hung a worker, time after time."
            suspect = Suspect(Drift.FAILS, row.generation, message)
            self._count(row.key, suspect if not (row.stale or row.frozen) else "skipped")
        self._advance(keys, is_last=not keys)

    def _read_page(self, size: int) -> tuple[list[Any], dict[Any, bool]]:
        """The next source keys; and for those with a derived row, whether to recompute it."""
        after = self.inspection.reached
        with self.inspection.report.timing("load"), snapshot():
            source = keys_after(self._job.rows.source, after).filter(pk__lte=self._through)
            if not (keys := list(source[:size])):
                return [], {}
            derived = keys_after(self._job.model, after).filter(pk__lte=keys[-1])
            wanted = models.ExpressionWrapper(~_LEFT_ALONE, models.BooleanField())
            return keys, dict(derived.values_list("pk", wanted))

    def _judge(self, round_: Round) -> dict[Any, Verdict]:
        verdicts: dict[Any, Verdict] = {}
        current = []
        for key in (*round_.results, *round_.failures):
            row, failure = round_.standings[key], round_.failures.get(key)
            state = State.of(row.generation, row.settled_generation, row.parked_generation)
            verdicts[key] = "checked"
            if state is State.PENDING:
                verdicts[key] = "skipped"
            elif isinstance(failure, TransientError):
                verdicts[key] = "unchecked"
            elif state is State.FAILED:
                if not failure:
                    verdicts[key] = Suspect(Drift.COMPUTES, row.generation)
            elif failure:
                verdicts[key] = Suspect(Drift.FAILS, row.generation, str(failure))
            else:
                current.append(key)
        verdicts.update(self._compare(round_, current))
        return verdicts

    def _compare(self, round_: Round, keys: list[Any]) -> dict[Any, Suspect]:
        """Halves the rows until one whose result cannot be stored is alone."""
        outcomes, results, rows = self._job.rows.outcomes, round_.results, round_.standings
        try:
            encoded = [outcomes.encode(key, rows[key].generation, results[key]) for key in keys]
            differing = outcomes.compare(encoded)
        except DATABASE_DOWN:
            raise
        except Exception as error:
            if half := len(keys) // 2:
                return self._compare(round_, keys[:half]) | self._compare(round_, keys[half:])
            message = f"The result could not be stored. {type(error).__name__}: {error}"
            return {keys[0]: Suspect(Drift.FAILS, rows[keys[0]].generation, message)}
        return {
            key: Suspect(
                Drift.DIFFERS,
                rows[key].generation,
                computed={name: results[key][name] for name in names},
            )
            for key, names in differing.items()
        }

    def _count(self, key: Any, verdict: Verdict) -> None:
        if isinstance(verdict, Suspect):
            self.inspection.suspects[key] = verdict
        else:
            self.inspection.counts[verdict] += 1

    def _advance(self, keys: list[Any], *, is_last: bool) -> None:
        if keys:
            self.inspection.reached = keys[-1]
        self.inspection.finished = is_last or self.inspection.reached == self._through
