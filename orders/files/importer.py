"""Imports a file in three passes: group its rows by order, check every order, then save them."""

import io
from collections.abc import Callable
from contextlib import closing
from functools import partial
from math import inf
from time import monotonic
from typing import BinaryIO

from django.db import OperationalError

from orders.errors import OrderChangedError, TooManyLinesError
from orders.files import limits
from orders.files.assembler import Assembler
from orders.files.cells import NUMBERS
from orders.files.drafts import Draft
from orders.files.numbers import NumberReader
from orders.files.options import Options
from orders.files.planner import Planner, Step
from orders.files.preview import Preview, promise_of
from orders.files.problems import FileRefusedError, Problems
from orders.files.report import Report, counted
from orders.files.sheets import open_sheet
from orders.files.stage import Stage
from orders.files.writer import save
from orders.totals.job import totals_job
from recalc import TransientError

TRIES = 3
# An order that a remote provider must price takes a call, so fewer fit a batch.
CALLS_AT_ONCE = 25

# Takes the name of a pass, how far it has come, and how far it has to go.
Progress = Callable[[str, int, int], None]


def import_file(
    file: BinaryIO,
    options: Options,
    *,
    actor: str,
    dry_run: bool = False,
    promise: int | None = None,
    sizes: limits.Sizes = limits.COMMAND,
    progress: Progress = lambda *_: None,
    saving_seconds: float = inf,
) -> Report:
    """Raises `FileRefusedError` before anything is saved. Later trouble sets `Report.stopped`.

    Given the `promise` of a dry run, it saves what that showed, or else is another dry run.
    """
    problems = Problems()
    size = file.seek(0, io.SEEK_END)
    with closing(Stage()) as stage:
        with open_sheet(file, options, sizes, problems) as sheet:
            for _ in stage.fill(sheet, problems):
                progress("Reading", file.tell(), size)
        layout = sheet.layout
        numeric = [index for index, name in enumerate(layout.positions) if name in NUMBERS]
        numbers = NumberReader(
            options,
            partial(stage.cells, numeric),
            comma_separated=sheet.comma_separated,
        )
        assembler = Assembler(layout, options, numbers, problems)
        previewing = dry_run or promise is not None
        planner = Planner(layout, options, assembler.stated, problems, previewing)
        columns = [(layout.title(name), name) for name in layout.positions]
        report = Report(columns=columns, unread_columns=layout.unread)
        dry = Report(columns=columns, unread_columns=layout.unread, preview=Preview())

        rows_checked = to_save = 0
        compared: set[bool] = set()
        for chunk in stage.chunks():
            steps = planner.plan(list(assembler.drafts(chunk)), saving=False)
            report.add(step for step in steps if not step.writes)
            compared.update(step.mismatch == "" and "total" in step.draft.figures for step in steps)
            if previewing:
                dry.foresee(steps)
            for batch in [] if dry_run else _batches([step for step in steps if step.writes]):
                stage.keep(([step.draft for step in batch], promise and promise_of(batch)))
                to_save += len(batch)
            rows_checked += sum(map(len, chunk))
            progress("Checking", rows_checked, stage.row_count)
        # Totals that all match show that the numbers were read as they were meant.
        if compared != {True}:
            assembler.report_doubts()
        problems.raise_any()
        if dry_run or promise not in {None, dry.promise}:
            return dry

        report.promise = dry.promise
        saved, stop_at = 0, monotonic() + saving_seconds
        for drafts, promised in stage.kept():
            try:
                if saved and monotonic() > stop_at:
                    raise TimeoutError("Its time ran out.")
                report.add(_save(drafts, planner, actor, promised))
            except _STOPS as error:
                left = counted(to_save - saved, "order")
                report.stopped = f"The import stopped with {left} to go. {error}"
                break
            report.promise ^= promised or 0
            saved += len(drafts)
            progress("Saving", saved, to_save)
    return report


_STOPS = (
    TooManyLinesError,
    FileRefusedError,
    OrderChangedError,
    TransientError,
    OperationalError,
    TimeoutError,
)


def _batches(steps: list[Step]) -> list[list[Step]]:
    batches: list[list[Step]] = []
    slow = CALLS_AT_ONCE
    for step in steps:
        if slow == CALLS_AT_ONCE:
            batches.append([])
            slow = 0
        batches[-1].append(step)
        slow += bool(step.closing and totals_job.remote)
    return batches


def _save(
    drafts: list[Draft], planner: Planner, actor: str, promise: int | None, tries: int = TRIES
) -> list[Step]:
    """Plans again, as the orders may have changed since the check."""
    steps = planner.plan(drafts, saving=True)
    planner.problems.raise_any()
    if promise not in {None, promise_of(steps)}:
        raise OrderChangedError("Some of them have changed since the preview.")
    try:
        save(steps, actor)
    except OrderChangedError:
        if tries == 1:
            raise
        return _save(drafts, planner, actor, promise, tries - 1)
    return steps
