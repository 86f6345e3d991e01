"""Compare the product with its peers, or time each of its features. See docs/benchmarks.md."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks import chart, results
from benchmarks.arena import WrongResultError
from benchmarks.contestants import Setting, all_contestants
from benchmarks.measures import Options, cost, delay, drain, edits
from tests.support import programs
from tests.support.stack import ROOT

COMPARISON: dict[str, Callable[[Options], list[results.Row]]] = {
    "drain": drain.ten_lines,
    "real": drain.real_spread,
    "edits": edits.measure,
    "delay": delay.under_load,
    "idle": delay.when_idle,
    "cost": cost.measure,
}
MEASURES = COMPARISON | {"tune": drain.tune}


def main(arguments: list[str]) -> None:
    started = time.monotonic()
    parser = _parser()
    given = parser.parse_args(arguments)
    if unknown := set(given.measures) - MEASURES.keys():
        parser.error(f"no measure is named {', '.join(sorted(unknown))}")
    try:
        name, report = _compare(given)
    except WrongResultError as error:
        raise SystemExit(f"Wrong results. {error}") from None
    command = shlex.join(["python", "-m", "benchmarks", *arguments])
    minutes = (time.monotonic() - started) / 60
    report = f"`{command}` took {minutes:.1f} minutes on {_machine()}.\n\n{report}\n"
    (given.output / f"{name}.md").write_text(report)
    print(f"\n{report}\nSaved as {given.output / name}.*")


def _compare(given: argparse.Namespace) -> tuple[str, str]:
    known = all_contestants()
    for name, setting in given.setting:
        known[name].setting = setting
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
    given.output.mkdir(parents=True, exist_ok=True)
    name, rows = "-".join(given.measures) or "comparison", []
    for measure in given.measures or COMPARISON:
        print(f"{measure}:", flush=True)
        rows += MEASURES[measure](options)
        # After each measure, so that a later failure loses nothing.
        (given.output / f"{name}.svg").write_text(chart.svg(rows))
        samples = {row.title: row.samples for row in rows}
        (given.output / f"{name}.json").write_text(json.dumps(samples, indent=1))
    legend = "\n".join(f"- {contestant.describe()}" for contestant in contestants)
    return name, (
        f"Each figure is the median of {given.rounds} round(s), with the range in brackets.\n\n"
        f"{results.markdown(rows)}\n\nContestants, as workers x concurrency:\n\n{legend}"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; default: all but tune")
    add("--rounds", type=_positive, default=3, help="default: %(default)s")
    add("--orders", type=_positive, help="how many orders to use")
    add("--output", type=Path, default=ROOT / "build" / "benchmarks", help="a folder for results")
    add("--contestants", type=_contestants, help=f"some of {','.join(all_contestants())}")
    add("--setting", type=_setting, action="append", default=[], help="such as bullmq=2x16")
    add("--seconds", type=float, help="the length of a run of edits, delay or idle")
    add("--rate", type=_positive, help="edits a second, for delay and cost")
    add("--whole", action="store_true", help="run slow peers on all orders, not on a part")
    add("--web-processes", type=_positive, default=1, help="default: %(default)s")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _contestants(text: str) -> list[str]:
    names = text.split(",")
    if unknown := set(names) - all_contestants().keys():
        raise argparse.ArgumentTypeError(f"no contestant is named {', '.join(sorted(unknown))}")
    return names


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
