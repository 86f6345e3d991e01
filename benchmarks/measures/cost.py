"""Database statements and broker messages, as PostgreSQL and Redis count them.

The web server logs in under a role of its own, which sets its statements apart. All that the
workers do between the first edit and the last event counts as recalculation, chores included.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.arena import Arena
from benchmarks.contestants import WebContestant
from benchmarks.measures import Options
from benchmarks.measures.edits import WARM_UP_ORDERS, edit_over_http, warm_up
from benchmarks.results import Row, Target

ORDERS = 1000
EDITS_EACH = 20
RATE = 500
# A peer spends the same on every order, so it runs on this share and is scaled up.
PEER_SHARE = 0.05
# Time for whatever follows the last totals, such as a superseded task.
AFTERMATH_S = 1

_COUNTING: dict[str, Any] = {
    "shared_preload_libraries": "pg_stat_statements",
    "pg_stat_statements.track_planning": "on",
}
_STATEMENTS = (
    "SELECT coalesce(sum(calls), 0)::int FROM pg_stat_statements WHERE userid = '{}'::regrole"
)


def measure(options: Options) -> list[Row]:
    orders = options.orders or ORDERS
    tenth = [Target(("recipe",), "at most", 0.1)]
    rows = {
        "both": Row(f"Statements and messages to recalculate {orders:,} orders", tenth),
        "statements": Row("… of which database statements"),
        "tasks": Row("… of which task messages"),
        "broadcasts": Row("… of which other published messages"),
        "editing": Row(f"Statements to accept their {orders * EDITS_EACH:,} edits"),
        "commands": Row("Redis commands in all, counting those in scripts"),
        "events": Row("Recalculations that changed totals"),
    }
    contestants = [one for one in options.contestants if isinstance(one, WebContestant)]
    with Arena(orders + WARM_UP_ORDERS, **_COUNTING) as arena:
        arena.sql("CREATE EXTENSION pg_stat_statements")
        arena.sql("CREATE ROLE web SUPERUSER LOGIN; CREATE ROLE worker SUPERUSER LOGIN")
        arena.env["DATABASE_URL"] = _as_role(arena, "worker")
        for contestant in options.turns(contestants):
            part = orders
            if contestant.is_peer and not options.whole:
                part = min(orders, max(WARM_UP_ORDERS, round(orders * PEER_SHARE)))
                note = f"Statements and messages: {contestant.name} is scaled from {part} orders."
                rows["both"].notes.append(note)
            counts, seconds = _count(arena, contestant, arena.ids[:part], options)
            for name, row in rows.items():
                row.add(contestant.name, counts[name] * orders / part)
            print(f"  {contestant.name} took {part * EDITS_EACH:,} edits in {seconds:.1f} s")
    rows["both"].notes.append(
        f"Statements and messages: {EDITS_EACH} edits to each order, at up to "
        f"{options.rate or RATE:g} a second. BEGIN, COMMIT and idle chores count."
    )
    return list(rows.values())


def _count(
    arena: Arena, contestant: WebContestant, ids: range, options: Options
) -> tuple[dict[str, int], float]:
    with arena.turn():
        contestant.start_workers(arena)
        as_web = {"DATABASE_URL": _as_role(arena, "web")}
        headers = contestant.start_web(arena, options.web_processes, as_web)
        warm_up(arena, contestant, headers)
        edits = arena.bursts(ids, EDITS_EACH)
        with _counting(arena, contestant.queue) as counts:
            run, sent = edit_over_http(arena, contestant, headers, edits, rate=options.rate or RATE)
            arena.await_edits(sent, contestant.name)
            time.sleep(AFTERMATH_S)
    return counts, run.ended - run.started


@contextmanager
def _counting(arena: Arena, queue: str) -> Iterator[dict[str, int]]:
    redis, counts = arena.redis.client, dict[str, int]()
    redis.config_set("notify-keyspace-events", "Kl")
    changes: Any = redis.pubsub()
    with changes:
        changes.subscribe(f"__keyspace@0__:{queue}")
        events = arena.value("SELECT count(*) FROM orders_event")
        arena.sql("SELECT pg_stat_statements_reset()")
        redis.config_resetstat()
        yield counts
        commands = {name: stats["calls"] for name, stats in redis.info("commandstats").items()}
        counts["statements"] = arena.value(_STATEMENTS.format("worker"))
        counts["editing"] = arena.value(_STATEMENTS.format("web"))
        changes.unsubscribe()
        counts["tasks"] = sum(change["data"] == b"lpush" for change in changes.listen())
    counts["broadcasts"] = commands.get("cmdstat_publish", 0)
    counts["commands"] = sum(commands.values())
    counts["both"] = counts["statements"] + counts["tasks"] + counts["broadcasts"]
    counts["events"] = arena.value("SELECT count(*) FROM orders_event") - events
    _list_statements(arena)


def _list_statements(arena: Arena) -> None:
    print("    role     calls  plan ms   run ms")
    for role, calls, plan_ms, run_ms, query in arena.sql(
        "SELECT userid::regrole::text, calls, mean_plan_time, mean_exec_time, query "
        "FROM pg_stat_statements WHERE userid <> 'postgres'::regrole ORDER BY 1 DESC, 2 DESC"
    ):
        print(
            f"    {role:6} {calls:7,} {plan_ms:8.3f} {run_ms:8.3f}  {' '.join(query.split()):.90}"
        )


def _as_role(arena: Arena, role: str) -> str:
    return arena.postgres.url.replace("//postgres@", f"//{role}@")
