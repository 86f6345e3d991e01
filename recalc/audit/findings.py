"""Confirms which suspects have drifted, describes them and repairs them."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import orjson

from recalc.audit.inspection import Suspect
from recalc.engine.backfill import without_derived_row
from recalc.engine.registry import RegisteredJob
from recalc.engine.state import outdated
from recalc.engine.touch import touch
from recalc.engine.write import storable
from recalc.models.audit import AuditFinding, AuditRun
from recalc.sql.lookups import one_of
from recalc.states import Lane
from recalc.watching.inbox import rows_of

MAX_FINDINGS = 1000
MAX_VALUE_LENGTH = 200
MAX_VALUES_BYTES = 4000


class RowBusyError(Exception):
    """An edit that may yet be rolled back holds a row that needs a repair."""


def record(job: RegisteredJob, run: AuditRun, suspects: Mapping[Any, Suspect]) -> None:
    """Count the suspects into `run`, in the transaction that moves their checkpoint."""
    # Before the generations are read again: a row stops being exempt by being touched.
    exempt = set(job.definition.exempt_from_audit(list(suspects)))
    changed = rows_of(job.rows.source).filter(outdated(job), one_of("pk", suspects))
    exempt.update(changed.values_list("pk", flat=True))
    keys = [key for key in suspects if key not in exempt]
    # Waiting for one lock would hold up the edits of all the rows locked before it.
    held = job.rows.try_lock(keys) if run.repair else set()
    generations = {row.key: row.generation for row in job.rows.read(keys)}
    bare = without_derived_row(job).filter(one_of("pk", set(keys) - generations.keys()))
    stored: dict[Any, int | None] = {
        **dict.fromkeys(bare.values_list("pk", flat=True)),
        **generations,
    }
    drifted = {key: suspects[key] for key in keys if stored.get(key, 0) == suspects[key].generation}

    listed = dict(islice(drifted.items(), max(0, MAX_FINDINGS - run.drifted)))
    AuditFinding.objects.bulk_create(_findings(job, run, listed))
    if run.repair:
        if (drifted.keys() & generations.keys()) - held:
            raise RowBusyError
        run.repaired += len(touch(job, drifted, lane=Lane.BULK, skip_frozen=True))
    run.checked += len(drifted)
    run.drifted += len(drifted)
    run.skipped += len(suspects) - len(drifted)


def _findings(
    job: RegisteredJob, run: AuditRun, drifted: Mapping[Any, Suspect]
) -> list[AuditFinding]:
    fields = job.rows.writer.compared_fields
    rows = (
        rows_of(job.rows.writer.results_model).filter(one_of("pk", drifted)).values("pk", *fields)
    )
    stored = {row["pk"]: row for row in rows}
    findings = []
    for key, suspect in drifted.items():
        differences = "\n".join(
            f"{name}: stored {_shown(stored[key][name])}, computed {_shown(value)}"
            for name, value in suspect.computed.items()
            if key in stored
        )
        detail = storable(differences or suspect.message)
        finding = AuditFinding(run=run, key=str(key), kind=suspect.kind, detail=detail)
        finding.generation = suspect.generation
        if differences:
            finding.values = _as_json({n: (stored[key][n], v) for n, v in suspect.computed.items()})
        findings.append(finding)
    return findings


def _shown(value: Any) -> str:
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"


def _as_json(values: Mapping[str, Any]) -> Any:
    """`None` for values that are too long or odd to keep. The finding's text then has to do."""
    try:
        text = orjson.dumps(values, default=str)
    except orjson.JSONEncodeError:
        return None
    return None if len(text) > MAX_VALUES_BYTES or b"\\u0000" in text else orjson.loads(text)
