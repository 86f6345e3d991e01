"""Feeds a contestant: `driver MODULE enqueue FIRST STOP`, or `driver MODULE edit PLAN.json`.

A plan is a list of [seconds from the start, order, line, quantity].
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

EDITORS = 8


def follow(contestant: Any, plan: list[list[Any]]) -> None:
    steps, start = iter(plan), time.monotonic()

    def editor() -> None:
        for at, *edit in steps:
            time.sleep(max(0, start + at - time.monotonic()))
            contestant.edit(*edit)

    with ThreadPoolExecutor(EDITORS) as pool:
        for future in [pool.submit(editor) for _ in range(EDITORS)]:
            future.result()


def main(module: str, action: str, *arguments: str) -> None:
    contestant = import_module(module)
    if action == "enqueue":
        contestant.enqueue(range(*map(int, arguments)))
    else:
        follow(contestant, json.loads(Path(arguments[0]).read_bytes()))


if __name__ == "__main__":
    main(*sys.argv[1:])
