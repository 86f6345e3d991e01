"""Times `import_orders` beside parsing the same file and handing it to the bulk loader.

    python -m benchmarks.importing [--lines 500000] [--database sqlite] [--shuffled]

The baseline parses the file with the csv module and loads its rows into the same two tables in
one transaction: with COPY on PostgreSQL, and one prepared INSERT on SQLite, which is what the
shell's `.import` runs. It checks nothing, and writes no totals row and no history. The import is
the whole command, start-up included. Both run on a new, durable database with no worker.

Exits 1 if the import takes over five times as long as the baseline.
"""

import argparse
import csv
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from benchmarks.data import REAL, TAX_RATES, line_counts
from tests.support.stack import ROOT, UNWATCHED, Stack, unwatched_sqlite

TARGET = 5
ARTICLES, CUSTOMERS = 4000, 5000

ORDER_COLUMNS = (
    "id, reference, customer, country, currency, region, postal_code, prices_include_tax, "
    "tax_exempt, shipping_method, shipping_tax_rate"
)
LINE_COLUMNS = "order_id, sku, description, quantity, unit_price, discount, tax_class, tax_rate"
CHECKSUM = (
    "SELECT count(*), count(DISTINCT order_id), sum(round(quantity * unit_price * 100)) "
    "FROM orders_line"
)


class Timing(NamedTuple):
    seconds: float
    # Of the loading process, so without PostgreSQL's own.
    cpu_seconds: float
    peak_mb: float = 0


def generate(path: Path, lines: int, shuffled: bool) -> None:
    """Write seeded lines with the columns, and the order sizes, of the Online Retail files."""
    dice = random.Random(0)
    rows: list[tuple[Any, ...]] = []
    for number, size in enumerate(line_counts(lines, REAL)):
        customer, country = dice.randrange(CUSTOMERS), dice.choice(list(TAX_RATES))
        for _ in range(min(size, lines - len(rows))):
            article = dice.randrange(ARTICLES)
            name = f"ARTICLE {article} OF THE USUAL KIND"
            quantity, price = dice.randint(1, 48), f"{dice.randint(25, 5000) / 100:.2f}"
            day = "2011-10-31 08:29:00"
            rows.append((500_000 + number, article, name, quantity, day, price, customer, country))
    if shuffled:
        dice.shuffle(rows)
    with path.open("w", newline="") as file:
        file.write("InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,")
        file.write("Country\r\n")
        csv.writer(file).writerows(rows)


def bulk_load(stack: Stack, path: Path) -> Timing:
    orders: dict[str, tuple[Any, ...]] = {}

    def lines() -> Iterator[tuple[Any, ...]]:
        with path.open(newline="") as file:
            rows = csv.reader(file)
            next(rows)
            for reference, sku, name, quantity, _, price, customer, country in rows:
                if reference not in orders:
                    own = len(orders) + 1, reference, customer, country
                    orders[reference] = (*own, "GBP", "", "", False, False, "", 0)
                yield orders[reference][0], sku, name, quantity, price, 0, "standard", 0

    # Foreign keys are checked at commit, so the lines may go first.
    tables: dict[str, Iterable[tuple[Any, ...]]] = {
        f"orders_line ({LINE_COLUMNS})": lines(),
        f"orders_order ({ORDER_COLUMNS})": orders.values(),
    }
    started, cpu = time.perf_counter(), time.process_time()
    if stack.postgres:
        with psycopg.connect(stack.postgres.url, **UNWATCHED) as connection:
            for table, rows in tables.items():
                with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
    else:
        with (
            closing(sqlite3.connect(stack.data_dir / "db.sqlite3")) as database,
            unwatched_sqlite(database),
        ):
            for table, rows in tables.items():
                marks = ", ".join("?" * (table.count(",") + 1))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    return Timing(time.perf_counter() - started, time.process_time() - cpu)


def run_import(stack: Stack, path: Path) -> Timing:
    options = "--currency=GBP", "--tax-rate=0"
    command = [sys.executable, "manage.py", "import_orders", str(path), *options]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, env=stack.env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("The import failed.")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Timing(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb)


def compare(database: str, path: Path, repeats: int) -> float:
    """Print the best of some runs of each, and return the ratio of their times."""
    timings: dict[Any, list[Timing]] = {bulk_load: [], run_import: []}
    checksums = set()
    for _ in range(repeats):
        for load, taken in timings.items():
            with Stack(database, durable=True) as stack:
                taken.append(load(stack, path))
                checksums.update(stack.sql(CHECKSUM))
    if len(checksums) != 1:
        raise RuntimeError(f"The two ways loaded different rows: {checksums}")
    baseline, ours = (min(taken) for taken in timings.values())
    lines, orders, _ = checksums.pop()
    ratio = ours.seconds / baseline.seconds
    print(
        f"{database}: {lines:,} lines in {orders:,} orders\n"
        f"  parse and bulk load  {baseline.seconds:6.2f} s  (CPU {baseline.cpu_seconds:.2f} s)\n"
        f"  import_orders        {ours.seconds:6.2f} s  (CPU {ours.cpu_seconds:.2f} s, "
        f"peak memory {ours.peak_mb:.0f} MB)\n"
        f"  ratio                {ratio:6.2f}    (target: at most {TARGET})",
        flush=True,
    )
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--lines", type=int, default=500_000)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="default: both")
    parser.add_argument("--shuffled", action="store_true", help="scatter each order's rows")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "lines.csv")
        # In another process, or the import would inherit this one's peak memory.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(generate, path, options.lines, options.shuffled).result()
        databases = [options.database] if options.database else ["sqlite", "postgresql"]
        ratios = [compare(database, path, options.repeats) for database in databases]
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
