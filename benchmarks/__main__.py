"""Compare the product with its peers, or time each of its features. See benchmarks/README.md."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

import psutil

from benchmarks import chart, columns, results
from benchmarks.arena import WrongResultError
from benchmarks.contestants import Setting, all_contestants
from benchmarks.measures import Options, cost, delay, drain, edits
from benchmarks.wide import sweeps
from tests.support import programs
from tests.support.stack import ROOT

COMPARISON: dict[str, Callable[[Options], list[results.Row]]] = {
    "drain": drain.ten_lines,
    "real": drain.real_spread,
    "edits": edits.measure,
    "distance": edits.at_a_distance,
    "delay": delay.under_load,
    "idle": delay.when_idle,
    "cost": cost.measure,
}
MEASURES = COMPARISON | {"tune": drain.tune}
DATABASES = ("sqlite", "postgresql")


def main(arguments: list[str]) -> None:
    started = time.monotonic()
    suites = {"wide": (_wide_parser, _go_wide), "columns": (_columns_parser, _compare_columns)}
    named = suites.get(arguments[0]) if arguments else None
    parser, run = named or (_parser, _compare)
    given = parser().parse_args(arguments[1:] if named else arguments)
    given.output.mkdir(parents=True, exist_ok=True)
    try:
        name, report, failures = run(given)
    except WrongResultError as error:
        raise SystemExit(f"Wrong results. {error}") from None
    command = shlex.join(["python", "-m", "benchmarks", *arguments])
    minutes = (time.monotonic() - started) / 60
    report = f"`{command}` took {minutes:.1f} minutes on {_machine()}.\n\n{report}\n"
    (given.output / f"{name}.md").write_text(report)
    print(f"\n{report}\nSaved as {given.output / name}.*")
    if failures:
        raise SystemExit("\n".join(["These features failed:", *failures]))


def _go_wide(given: argparse.Namespace) -> tuple[str, str, list[str]]:
    databases = [given.database] if given.database else DATABASES
    outcomes = [
        sweeps.run(sweep, given.rounds, given.only)
        for name in given.sweeps or sweeps.SWEEPS
        for sweep in sweeps.plan(name, databases, given.orders)
    ]
    report = "\n\n".join(table for table, _ in outcomes if table) or "No feature matched --only."
    failures = [failure for _, failures in outcomes for failure in failures]
    return "-".join(["wide", *given.sweeps]), report, failures


def _compare_columns(given: argparse.Namespace) -> tuple[str, str, list[str]]:
    names, carts = given.contestants or columns.SHARES, given.orders or columns.CARTS
    rows = columns.measure(names, carts, given.rounds, whole=given.whole)
    return "columns", results.markdown(rows), []


def _compare(given: argparse.Namespace) -> tuple[str, str, list[str]]:
    known = all_contestants()
    for name, setting in given.setting:
        known[name].setting, known[name].delay_setting = setting, None
    contestants = [known[name] for name in given.contestants or known]
    options = Options(
        contestants,
        given.rounds,
        given.orders,
        given.seconds,
        given.rate,
        given.whole,
        given.web_processes,
    )
    name, rows = "-".join(given.measures) or "comparison", []
    for measure in given.measures or COMPARISON:
        print(f"{measure}:", flush=True)
        rows += MEASURES[measure](options)
        # After each measure, so that a later failure loses nothing.
        (given.output / f"{name}.svg").write_text(chart.svg(rows))
        samples = {row.title: row.samples for row in rows}
        (given.output / f"{name}.json").write_text(json.dumps(samples, indent=1))
    ran = [one for one in contestants if any(one.name in row.samples for row in rows)]
    legend = "\n".join(f"- {contestant.describe()}" for contestant in ran)
    return (
        name,
        (
            f"Each figure is the median of {given.rounds} round(s), with the range in brackets.\n\n"
            f"{results.markdown(rows)}\n\nContestants, as workers x concurrency:\n\n{legend}"
        ),
        [],
    )


def _parser() -> argparse.ArgumentParser:
    parser = _common_parser("python -m benchmarks")
    parser.epilog = (
        "`python -m benchmarks wide` times each feature, and `columns` the engine alone."
    )
    add = parser.add_argument
    measures = f"any of {', '.join(MEASURES)}; default: all but tune"
    add("measures", nargs="*", type=_one_of(MEASURES), help=measures)
    add("--contestants", type=_contestants, help=f"some of {','.join(all_contestants())}")
    add("--setting", type=_setting, action="append", default=[], help="such as bullmq=2x16")
    add("--seconds", type=float, help="the length of a run of edits, delay or idle")
    add("--rate", type=_positive, help="edits a second, for delay and cost")
    add("--whole", action="store_true", help="run slow peers on all orders, not on a part")
    add("--web-processes", type=_positive, default=1, help="default: %(default)s")
    return parser


def _wide_parser() -> argparse.ArgumentParser:
    parser = _common_parser("python -m benchmarks wide")
    add = parser.add_argument
    add("sweeps", nargs="*", type=_one_of(sweeps.SWEEPS), help=f"any of {', '.join(sweeps.SWEEPS)}")
    add("--database", choices=DATABASES, help="default: both, and for scale PostgreSQL")
    add("--only", action="append", default=[], help="only features with this text in their name")
    return parser


def _columns_parser() -> argparse.ArgumentParser:
    parser = _common_parser("python -m benchmarks columns")
    add = parser.add_argument
    add("contestants", nargs="*", type=_one_of(columns.SHARES), help=", ".join(columns.SHARES))
    add("--whole", action="store_true", help="run the peers on all carts, not on a part")
    return parser


def _common_parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description=__doc__)
    add = parser.add_argument
    add("--rounds", type=_positive, default=3, help="default: %(default)s")
    add("--orders", type=_positive, help="how many orders to use")
    add("--output", type=Path, default=ROOT / "build" / "benchmarks", help="a folder for results")
    return parser


def _one_of(names: Collection[str]) -> Callable[[str], str]:
    def check(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"{name} is none of {', '.join(names)}")
        return name

    return check


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _contestants(text: str) -> list[str]:
    return list(map(_one_of(all_contestants()), text.split(",")))


def _setting(text: str) -> tuple[str, Setting]:
    if not (match := re.fullmatch(r"([^,]+)=(\d+)x(\d+)", text)):
        raise argparse.ArgumentTypeError("write it as NAME=WORKERSxCONCURRENCY")
    return _contestants(match[1])[0], Setting(_positive(match[2]), _positive(match[3]))


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}) and {memory:.0f} "
        f"GB, with Python {platform.python_version()}, PostgreSQL {_version('postgres')} and "
        f"Redis {_version('redis-server')}"
    )


def _version(program: str) -> str:
    if not (path := programs.find(program)):
        return "(none)"
    return str(
        re.findall(r"\d+\.[\d.]+", subprocess.check_output([path, "--version"], text=True))[0]
    )


if __name__ == "__main__":
    main(sys.argv[1:])
