"""`annotated` and `derived` beside the libraries that also keep a model's column current."""

import json
import subprocess
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

import psutil
import psycopg

from benchmarks.arena import WrongResultError, configure, cpu_seconds_of
from benchmarks.environments import python_of
from benchmarks.results import OURS, Row, Target
from tests.support.processes import Process
from tests.support.servers import PostgresServer
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until

# The part of the carts on which each is timed.
SHARES = {"annotated": 1, "derived": 1, "computedfields": 0.2, "denorm": 0.01}
PEERS = "computedfields", "denorm"
CARTS, LINES, PRODUCTS, SAVES = 100_000, 10, 1000, 500
IN_EVERY_CART, IN_A_TENTH = 1, 2
PROCESSES = 4
PATIENCE_S = 600
PROGRAM = "benchmarks.programs.carts"

_POPULATE = f"""
    SET session_replication_role = replica;
    INSERT INTO carts_product SELECT n, 1 + n % 5000 / 100.0 FROM generate_series(1, {PRODUCTS}) n;
    INSERT INTO carts_item (cart_id, product_id, quantity)
        SELECT cart, CASE
            WHEN line = 1 THEN {IN_EVERY_CART}
            WHEN line = 2 AND cart % 10 = 0 THEN {IN_A_TENTH}
            ELSE 3 + (cart * 31 + line * 97) % {PRODUCTS - 2} END, 1 + (cart + line) % 5
        FROM generate_series(1, {{carts}}) cart, generate_series(1, {LINES}) line ORDER BY cart;
    INSERT INTO carts_cart (id, total) {{totals}} ORDER BY 1;
    INSERT INTO carts_unwatcheditem (id, cart_id, product_id, quantity)
        SELECT id, cart_id, product_id, quantity FROM carts_item
        WHERE product_id = {IN_EVERY_CART} ORDER BY id LIMIT {SAVES};
    RESET session_replication_role
"""
_TOTALS = """SELECT cart_id, sum(quantity * price) FROM carts_item
    JOIN carts_product ON carts_product.id = product_id GROUP BY cart_id"""
_WRONG = f"SELECT count(*) FROM ({_TOTALS} EXCEPT SELECT id, total FROM carts_cart) wrong"
_BUSY = """SELECT EXISTS (SELECT FROM recalc_change) OR EXISTS (SELECT FROM recalc_state_total
    WHERE generation > settled_generation AND generation > parked_generation AND NOT frozen)"""
_CHANGED = """SELECT count(*), max(at) FROM carts_cart,
    LATERAL (SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8) moment (at)
    WHERE at > %s"""


class Repricing(NamedTuple):
    save_ms: float
    rate: float
    cpu_us: dict[str, float]
    memory_mb: float


class Shop:
    """One contestant's database, and for ours a running worker."""

    def __init__(self, stack: Stack, postgres: PostgresServer, name: str, carts: int) -> None:
        self.name, self.carts, self._postgres = name, carts, postgres
        self._redis = stack.redis.process
        self._python = python_of(name) if name in PEERS else sys.executable
        self._env = stack.env | {
            "CONTESTANT": name,
            "DJANGO_SETTINGS_MODULE": f"{PROGRAM}.settings",
        }
        postgres.sql(f"CREATE DATABASE {name}")
        stack.redis.client.flushall()
        self._database = psycopg.connect(postgres.url, dbname=name, autocommit=True)
        self._run("django", "migrate", "--run-syncdb")
        self._database.execute(_POPULATE.format(carts=carts, totals=_TOTALS))
        self.worker: Process | None = None
        if name not in PEERS:
            self._run("django", "recalc", "backfill")
            self._database.execute("UPDATE recalc_state_total SET settled_generation = generation")
            command = "-m", "celery", "-A", PROGRAM, "worker", f"-c{PROCESSES}", "-linfo"
            worker = self.worker = stack.spawn("worker", *command, env=self._env)
            worker.wait_ready(lambda: " ready." in worker.log)

    def time_saves(self) -> dict[str, float]:
        """The worker is paused, as it would take the writer's core."""
        self._tidy()
        if self.worker:
            self.worker.freeze()
        measured: dict[str, float] = json.loads(self._run(PROGRAM, "saves"))
        if self.worker:
            self.worker.thaw()
        self._settle()
        self._check()
        return measured

    def reprice(self, product: int, reached: int) -> Repricing:
        self._tidy()
        cpu_s = self._cpu_seconds()
        measured = json.loads(self._run(PROGRAM, "reprice", str(product)))
        memory_mb = self._settle()
        used = {part: now - cpu_s[part] for part, now in self._cpu_seconds().items()}
        used["writer"] = measured["cpu_s"]
        self._check()
        changed, ended = self._row(_CHANGED, measured["started"])
        if changed != reached:
            raise WrongResultError(f"{self.name} changed {changed} totals, and not {reached}.")
        cpu_us = {part: seconds * 1e6 / reached for part, seconds in used.items()}
        rate = reached / (ended - measured["started"])
        return Repricing(measured["save_ms"], rate, cpu_us, memory_mb)

    def close(self) -> None:
        self._database.close()
        if self.worker:
            self.worker.kill()

    def _settle(self) -> float:
        """Returns the most memory that any one of the pool's processes was seen to hold, in MB."""
        sizes = [0]

        def is_idle() -> bool:
            pool: list[psutil.Process] = self.worker.children() if self.worker else []
            sizes.extend(process.memory_info().rss for process in pool)
            return not (pool and self._row(_BUSY)[0])

        wait_until(is_idle, PATIENCE_S, every=0.25, what=f"{self.name} to finish")
        return max(sizes) / 2**20

    def _check(self) -> None:
        if wrong := self._row(_WRONG)[0]:
            raise WrongResultError(f"{self.name} left {wrong} wrong totals.")

    def _tidy(self) -> None:
        self._database.execute("VACUUM ANALYZE")
        self._database.execute("CHECKPOINT")

    def _cpu_seconds(self) -> dict[str, float]:
        parts = {"PostgreSQL": self._postgres.process, "Redis": self._redis, "worker": self.worker}
        return {name: cpu_seconds_of(process) for name, process in parts.items() if process}

    def _row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self._database.execute(query, parameters or None).fetchall()[0]

    def _run(self, module: str, *arguments: str) -> str:
        command = [self._python, "-m", module, *arguments]
        return subprocess.check_output(command, env=self._env, cwd=ROOT, text=True)


def measure(names: Collection[str], carts: int, rounds: int, *, whole: bool) -> list[Row]:
    save = Row("One line's save(), µs", [Target(("unwatched",), "at most", 1.2)])
    price_save = Row("The price's save(), ms")
    computedfields, denorm = ((peer,) for peer in PEERS)
    rates = {
        "annotated": Row(
            "Carts a second, annotated",
            [Target(computedfields, "at least", 5), Target(denorm, "at least", 50)],
        ),
        "derived": Row("Carts a second, derived", [Target(PEERS, "at least", 1)]),
    }
    cpu = {name: Row(f"Processor µs a cart, {name}") for name in rates}
    level = [Target(("ours, on a tenth",), "at most", 1.2)]
    memory = {name: Row(f"A worker's peak MB, {name}", level) for name in rates}

    with Stack("postgresql", durable=True, migrated=False) as stack:
        assert stack.postgres
        configure(stack.postgres)
        for name in names:
            size = carts if whole else max(10, round(carts * SHARES[name]))
            print(f"{name}, on {size:,} carts:", flush=True)
            shop = Shop(stack, stack.postgres, name, size)
            who, kinds = (name, list(rates)) if name in PEERS else (OURS, [name])
            if shop.worker:
                tenth = shop.reprice(IN_A_TENTH, size // 10)
                memory[name].add("ours, on a tenth", tenth.memory_mb)
            for _ in range(rounds):
                result = shop.reprice(IN_EVERY_CART, size)
                price_save.add(who, result.save_ms)
                for kind in kinds:
                    rates[kind].add(who, result.rate)
                    cpu[kind].add_parts(who, result.cpu_us)
                if shop.worker:
                    memory[name].add(OURS, result.memory_mb)
            saves = shop.time_saves()
            save.add(who, saves["watched"])
            if shop.worker:
                save.add("unwatched", saves["unwatched"])
            else:
                price_save.notes.append(f"{name} was timed on {size:,} carts.")
            shop.close()
    rows = save, price_save, *rates.values(), *cpu.values(), *memory.values()
    return [row for row in rows if row.samples]
