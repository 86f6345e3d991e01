"""A row's state as users see it: pending from the commit of any write that reaches it."""

from functools import lru_cache, reduce
from operator import or_
from typing import Any

from django.db.models import (
    BooleanField,
    Case,
    Exists,
    F,
    Func,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast
from django.db.models.lookups import GreaterThanOrEqual, LessThanOrEqual

from recalc.clock import now_ms
from recalc.engine.registry import RegisteredJob, jobs
from recalc.states import CURRENT, FAILED, Stage, State
from recalc.watching.inbox import as_key, changes, rows_of
from recalc.watching.triggers import everything
from recalc.watching.watches import Watch

# Stands for the time at which a query runs, in SQL that is compiled once.
_NOW = -(2**62)


class _Outdated(Func):
    """Django takes far longer to build this condition than the database does to run it."""

    output_field = BooleanField()

    def __init__(self, job: RegisteredJob) -> None:
        super().__init__(F("pk"))
        self.job = job

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        key, key_values = compiler.compile(self.source_expressions[0])
        query, values = _outdated_sql(self.job, tuple(jobs.values()))
        sql = f"EXISTS (SELECT 1 FROM (SELECT {key} AS pk) recalc_row WHERE EXISTS ({query}))"  # noqa: S608
        return sql, (*key_values, *(now_ms() if value == _NOW else value for value in values))


def far_watches(job: RegisteredJob) -> dict[str, Watch | None]:
    """By name, the watches whose changes must be followed to rows. `None` reaches every row."""
    return {w.name: w for w in job.watches if not w.direct} | {everything(job.name): None}


def outdated(job: RegisteredJob) -> Q:
    """Match the source rows whose stored state does not yet allow for a change."""
    return Q(_Outdated(job))


@lru_cache
def _outdated_sql(job: RegisteredJob, _registered: object) -> tuple[str, Any]:
    text = Cast(OuterRef("pk"), TextField())
    conditions = [
        Q(Exists(changes(job.name, Stage.NEW).filter(key=text))),
        Q(Exists(_expired(job, _NOW).filter(key=text))),
        *(_awaits(job, name, watch) for name, watch in far_watches(job).items()),
    ]
    for watch, other in job.upstream():
        read = watch.rows_read(job.rows.source).values("pk")
        not_current = rows_of(other.rows.source).filter(
            ~in_state(other, State.CURRENT), pk__in=read
        )
        conditions.append(Q(Exists(not_current)))
    row = rows_of(job.rows.source).filter(pk=RawSQL("recalc_row.pk", ()))
    row = row.filter(reduce(or_, conditions), ~_stored(job, Q(frozen=True)))
    return row.order_by().values("pk").query.sql_with_params()


def outdated_sets(job: RegisteredJob) -> list[QuerySet[Any]]:
    """The open rows that `outdated` matches, in sets that are found without reading the source."""
    source, pk = rows_of(job.rows.source), job.rows.source._meta.pk
    rows = source.filter(~_stored(job, Q(frozen=True)))
    keyed = changes(job.name, Stage.NEW), _expired(job, now_ms())
    return [
        *(rows.filter(pk__in=keys.values(_key=as_key("key", pk))) for keys in keyed),
        *(
            rows.filter(_awaits(job, *far))
            for far in far_watches(job).items()
            if changes(far[0]).exists()
        ),
    ]


def in_state(job: RegisteredJob, state: State) -> Q:
    """Match source rows. One that has never been computed is pending."""
    final = {State.CURRENT: CURRENT, State.FAILED: FAILED & ~CURRENT}
    if state is State.PENDING:
        return ~_stored(job, CURRENT | FAILED) | outdated(job)
    return _stored(job, final[state]) & ~outdated(job)


def state_expression(job: RegisteredJob) -> Case:
    return Case(
        When(outdated(job), then=Value(State.PENDING.value)),
        When(_stored(job, CURRENT), then=Value(State.CURRENT.value)),
        When(_stored(job, FAILED), then=Value(State.FAILED.value)),
        default=Value(State.PENDING.value),
    )


def is_outdated(job: RegisteredJob, key: Any, generation: int) -> bool:
    """Whether anything has changed for a row since it was at `generation`."""
    moved_on = ~_stored(job, Q(generation=generation))
    return rows_of(job.rows.source).filter(moved_on | outdated(job), pk=key).exists()


def _stored(job: RegisteredJob, condition: Q) -> Q:
    return Q(Exists(rows_of(job.model).filter(condition, pk=OuterRef("pk"))))


def _expired(job: RegisteredJob, at_ms: int) -> QuerySet[Any]:
    return rows_of("Expiry").filter(job=job.name, at_ms__lte=at_ms)


def _awaits(job: RegisteredJob, name: str, watch: Watch | None) -> Q:
    walk, pk = rows_of("Walk").filter(watch=name), job.rows.source._meta.pk
    first, last = (Subquery(walk.values(_key=as_key(end, pk))) for end in ("first", "last"))
    ahead = Q(LessThanOrEqual(first, OuterRef("pk")), GreaterThanOrEqual(last, OuterRef("pk")))
    waiting = changes(name).filter(~Q(stage=Stage.WALKING.value) | ahead)
    return watch.covers(waiting) if watch else Q(Exists(waiting))
