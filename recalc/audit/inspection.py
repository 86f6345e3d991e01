"""Recomputes a stretch of keys and compares with what is stored. Nothing is written here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import Any, Literal, NamedTuple

from recalc.audit.pages import SETTLED_GENERATION, WANTED, keys_after, read_page
from recalc.engine.compute import Failure, Outcomes, compute
from recalc.engine.isolate import isolate
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.engine.write import unstorable
from recalc.errors import TransientError
from recalc.models.audit import Drift
from recalc.sql.derived import RowState
from recalc.sql.statement import Row
from recalc.states import State


class Suspect(NamedTuple):
    """A row that has drifted, unless it was touched after it was read."""

    kind: Drift
    # `None` for a row that has no derived row.
    generation: int | None
    message: str = ""
    # The computed value of each field that differs.
    computed: Mapping[str, Any] = {}


Verdict = Suspect | Literal["checked", "skipped", "unchecked"]

_MISSING = Suspect(Drift.MISSING, None)


@dataclass
class Inspection:
    # The last key that has been dealt with.
    reached: Any
    finished: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    suspects: dict[Any, Suspect] = field(default_factory=dict)
    report: Report = field(default_factory=lambda: Report(tables=set()))


class Inspector:
    """Takes an inspection on, a page at a time, up to the key `through`."""

    def __init__(self, job: RegisteredJob, after: Any, through: Any) -> None:
        self.inspection = Inspection(reached=after)
        self._job = job
        self._through = through

    def check_page(self, size: int, stop_at: float) -> None:
        """Check `size` rows, or fewer if they take until `stop_at`, but at least one."""
        report = self.inspection.report
        with report.timing("load"):
            page = read_page(self._job.rows, self.inspection.reached, self._through, size)
        asked = [key for key, row in page.items() if row and row[WANTED]]
        verdicts: dict[Any, Verdict] = {key: _MISSING for key, row in page.items() if not row}
        unreached: set[Any] = set()
        for outcomes in compute(self._job, asked, report, pending_only=False):
            with report.timing("write"):
                verdicts |= self._judge(outcomes, page)
            if monotonic() > stop_at and asked[0] in verdicts:
                unreached = set(asked)
                break
            unreached |= outcomes.rows.keys()
        unreached -= verdicts.keys()

        done = {
            key: verdicts.get(key, "skipped")
            for key in takewhile(lambda k: k not in unreached, page)
        }
        self._advance(done, is_last=len(done) == len(page) < size)

    def give_up_on_next(self) -> None:
        """Report the next row without computing it."""
        rows = self._job.rows
        keys = list(keys_after(rows, self.inspection.reached).filter(pk__lte=self._through)[:1])
        verdicts: dict[Any, Verdict] = dict.fromkeys(keys, _MISSING)
        for row in rows.read(keys):
            message = "Computing this killed or hung a worker, time after time."
            suspect = Suspect(Drift.FAILS, row.generation, message)
            verdicts[row.key] = "skipped" if row.pending or row.frozen else suspect
        self._advance(verdicts, is_last=not keys)

    def _judge(self, outcomes: Outcomes, page: Mapping[Any, Row]) -> dict[Any, Verdict]:
        verdicts: dict[Any, Verdict] = {}
        current = []
        for key in (*outcomes.results, *outcomes.failures):
            row, failure = outcomes.rows[key], outcomes.failures.get(key)
            if failure is None and row.settled_generation == row.generation:
                verdicts[key] = "checked"
                current.append(key)
            else:
                verdicts[key] = _judge_without_figures(row, failure)

        def fails(key: Any, error: Exception) -> dict[Any, Suspect]:
            return {
                key: Suspect(Drift.FAILS, outcomes.rows[key].generation, str(unstorable(error)))
            }

        for suspects in isolate(current, partial(self._compare, outcomes, page), fails):
            verdicts.update(suspects)
        return verdicts

    def _compare(
        self, outcomes: Outcomes, page: Mapping[Any, Row], keys: list[Any]
    ) -> dict[Any, Suspect]:
        writer, results, rows = self._job.rows.writer, outcomes.results, outcomes.rows
        fields = writer.compared_fields
        # Nearly every result is plainly equal. The database judges the rest, as a write would.
        unequal = [
            writer.encode(key, rows[key].generation, results[key])
            for key in keys
            if page[key][SETTLED_GENERATION:]
            != (rows[key].generation, *map(results[key].__getitem__, fields))
        ]
        return {
            key: Suspect(
                Drift.DIFFERS,
                rows[key].generation,
                computed={name: results[key][name] for name in names},
            )
            for key, names in writer.compare(unequal).items()
        }

    def _advance(self, verdicts: Mapping[Any, Verdict], *, is_last: bool) -> None:
        inspection = self.inspection
        for key, verdict in verdicts.items():
            if isinstance(verdict, str):
                inspection.counts[verdict] += 1
            else:
                inspection.suspects[key] = verdict
            inspection.reached = key
        inspection.finished = is_last or inspection.reached == self._through


def _judge_without_figures(row: RowState, failure: Failure | None) -> Verdict:
    if row.pending:
        return "skipped"
    if isinstance(failure, TransientError):
        return "unchecked"
    if State.of(row) is State.FAILED:
        return "checked" if failure else Suspect(Drift.COMPUTES, row.generation)
    return Suspect(Drift.FAILS, row.generation, str(failure))
