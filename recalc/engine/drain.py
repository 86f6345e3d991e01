"""Turns the inbox's changes into touches. Nothing here waits for a lock.

A change that names one of the job's rows is a touch. One further away is first followed to the
rows that it reaches. If those are many, it queues for a walk over the source, in chunks.
"""

from collections import Counter
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from recalc.clock import now_ms
from recalc.compat.django import reading_the_primary
from recalc.engine.registry import RegisteredJob
from recalc.engine.state import far_watches
from recalc.engine.touch import touch_unlocked
from recalc.sql import one_of
from recalc.sql.transactions import brief_transaction
from recalc.states import Lane, Stage
from recalc.watching.inbox import changes, record, rows_of
from recalc.watching.triggers import everything
from recalc.watching.watches import Watch

# Short enough a transaction that live edits do not notice it.
PAGE = 2000
WALK_ROWS = 5000
# Beyond this many keys of one lookup, touching every row is cheaper than matching them.
MAX_LOOKUP_KEYS = 100


@reading_the_primary()
def drain(job: RegisteredJob) -> bool:
    """Take a page of each kind of change. Returns whether there may be more."""
    more = follow(job)
    more |= _touch_page(job)
    begin_walks(job)
    far = far_watches(job)
    for name in rows_of("Walk").filter(watch__in=far).values_list("watch", flat=True):
        more |= _walk(job, name, far[name])
    return more


def drain_all(job: RegisteredJob) -> None:
    while drain(job):
        pass


def follow(job: RegisteredJob) -> bool:
    """Turn expiries and further changes into changes of single rows. It locks none of those."""
    more = False
    due = rows_of("Expiry").filter(job=job.name, at_ms__lte=now_ms())
    if due.exists():
        with brief_transaction(by_index=True):
            page = _take(due)
            record(job.name, (key for _, key, _ in page), now_ms() - job.policy.quiet_ms)
            due.filter(one_of("pk", [pk for pk, _, _ in page])).delete()
        more = len(page) == PAGE
    for name, watch in far_watches(job).items():
        if changes(name, Stage.NEW).exists():
            more |= _follow_page(job, name, watch)
    return more


def absorb(job: RegisteredJob, key: Any) -> None:
    """Drain the changes of one row, which the caller has locked."""
    _touch(job, _take(changes(job.name, Stage.NEW).filter(key=job.key_text(key))))


def _take(rows: QuerySet[Any]) -> list[tuple[int, str, int]]:
    page = rows.select_for_update(skip_locked=True).values_list("pk", "key", "at_ms")
    return list(page[:PAGE])


def _touch_page(job: RegisteredJob) -> bool:
    waiting = changes(job.name, Stage.NEW).order_by("key")
    ahead = waiting
    while ahead.exists():
        with brief_transaction(by_index=True):
            page = _take(ahead)
            drained = _touch(job, page)
        if len(page) < PAGE:
            break
        if 2 * drained > PAGE:
            return True
        # Most of these rows are locked, and must not keep the later ones waiting.
        ahead = waiting.filter(key__gt=page[-1][1])
    return False


def _touch(job: RegisteredJob, page: list[tuple[int, str, int]]) -> int:
    """The changes of a row that someone else has locked stay in the inbox. Returns the others."""
    if not page:
        return 0
    keys = {text: key for _, text, _ in page if (key := _parsed(job, text)) is not None}
    # Each change adds one to the generation, so readers can tell it before the drain.
    extra = Counter(keys[text] for _, text, _ in page if text in keys) - Counter(keys.values())
    waited_ms = now_ms() - max(at_ms for _, _, at_ms in page)
    locked = touch_unlocked(job, set(keys.values()), waited_ms=waited_ms)
    if job.has_own_model:
        job.rows.add_generations({key: count for key, count in extra.items() if key not in locked})
    job.rows.note_edits(set(keys.values()) - locked)
    # By id, never by range: ids do not become visible in order.
    drained = [pk for pk, text, _ in page if keys.get(text) not in locked]
    rows_of("Change").filter(one_of("pk", drained)).delete()
    return len(drained)


def _parsed(job: RegisteredJob, text: str) -> Any:
    """`None` for what no row's key can be. SQLite lets any column hold anything."""
    try:
        key = job.rows.parse_key(text)
    except ValidationError:
        return None
    return None if isinstance(key, int) and not -(2**63) <= key < 2**63 else key


@brief_transaction(by_index=True)
def _follow_page(job: RegisteredJob, name: str, watch: Watch | None) -> bool:
    page = _take(changes(name, Stage.NEW))
    if not page:
        return False
    taken = rows_of("Change").filter(one_of("pk", [pk for pk, _, _ in page]))
    if watch and not watch.lookup:
        reached = rows_of(job.rows.source).filter(watch.reach(taken)).order_by()
        keys = list(reached.values_list("pk", flat=True)[: PAGE + 1])
        if len(keys) <= PAGE:
            record(job.name, map(job.key_text, keys), max(at_ms for _, _, at_ms in page))
            taken.delete()
            return len(page) == PAGE

    # The queue holds each key once, however often it changes.
    queued = changes(name, Stage.QUEUED)
    newest = {key: pk for pk, key, _ in page}
    for _, key, _ in _take(queued.filter(one_of("key", newest))):
        newest.pop(key, None)
    taken.filter(one_of("pk", newest.values())).update(stage=Stage.QUEUED.value)
    taken.filter(stage=Stage.NEW.value).delete()
    if watch and watch.lookup and len(many := _take(queued)) > MAX_LOOKUP_KEYS:
        queued.filter(one_of("pk", [pk for pk, _, _ in many])).delete()
        record(everything(job.name), [""])
    return True


def begin_walks(job: RegisteredJob) -> None:
    """A watch has one walk at a time. The changes that come during it share the next one."""
    keys = _source_keys(job)
    queued = rows_of("Change").filter(watch__in=far_watches(job), stage=Stage.QUEUED.value)
    for name in far_watches(job) if queued.exists() else ():
        if not changes(name, Stage.QUEUED).exists():
            continue
        with brief_transaction():
            walk, is_new = rows_of("Walk").get_or_create(watch=name)
            if not is_new:
                continue
            free = changes(name, Stage.QUEUED).select_for_update(skip_locked=True).values("pk")
            rows_of("Change").filter(pk__in=free).update(stage=Stage.WALKING.value)
            # A row that is added from now on is computed after these changes.
            first, last = keys.first(), keys.last()
            if first is None or last is None:
                _end_walk(name)
            else:
                walk.first, walk.last = job.key_text(first), job.key_text(last)
                walk.save()


@brief_transaction()
def _walk(job: RegisteredJob, name: str, watch: Watch | None) -> bool:
    """Match one chunk of the source against the changes."""
    walk = rows_of("Walk").filter(watch=name).select_for_update(skip_locked=True).first()
    if walk is None:
        return False
    first, last = map(job.rows.parse_key, (walk.first, walk.last))
    ahead = _source_keys(job).filter(pk__gte=first, pk__lte=last)
    following = ahead[WALK_ROWS:].first()
    chunk = ahead if following is None else ahead.filter(pk__lt=following)
    bounds = {"gte": first, "lte": last if following is None else following}
    reached = set(
        chunk.filter(watch.reach(changes(name, Stage.WALKING), **bounds) if watch else Q())
    )
    record(job.name, map(job.key_text, touch_unlocked(job, reached, lane=Lane.BULK)))
    if following is None:
        _end_walk(name)
    else:
        walk.first = job.key_text(following)
        walk.save()
    return True


def _end_walk(name: str) -> None:
    changes(name, Stage.WALKING).delete()
    rows_of("Walk").filter(watch=name).delete()


def _source_keys(job: RegisteredJob) -> QuerySet[Any, Any]:
    return rows_of(job.rows.source).order_by("pk").values_list("pk", flat=True)
