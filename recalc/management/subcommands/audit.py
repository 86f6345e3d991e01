"""Recompute every row that is not frozen, and report those whose stored result differs."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.management import BaseCommand, CommandError
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from recalc.audit import runs
from recalc.audit.following import CancelledError, Follower
from recalc.engine.registry import RegisteredJob
from recalc.management.subcommands import add_job_option, chosen_jobs
from recalc.models.audit import AuditRun
from recalc.monitor.words import printable

COUNTS = ("checked", "drifted", "repaired", "skipped", "unchecked")
FINDINGS_SHOWN = 20
DRIFT_LEFT, INCOMPLETE, INTERRUPTED = 1, 2, 130


def add_arguments(parser: ArgumentParser) -> None:
    add_job_option(parser)
    flag = partial(parser.add_argument, action="store_true")
    flag("--repair", help="Recalculate the rows that have drifted.")
    flag("--remote", help="Audit remote jobs too. Each row may cost a paid call.")
    flag("--json", dest="as_json", help="Print the outcome as JSON.")
    flag("--cancel", help="Stop the audit that is under way, and start none.")


def handle(command: BaseCommand, *, job: str | None, as_json: bool, **options: Any) -> None:
    def say(message: str) -> None:
        with tqdm.external_write_mode():
            command.stderr.write(message, style_func=str)

    if options["cancel"]:
        for chosen in chosen_jobs(job):
            outcome = "cancelled" if runs.cancel(chosen) else "no audit is under way"
            say(f"{chosen.name}: {outcome}.")
        return

    finished, left_out = [], []
    for chosen in chosen_jobs(job):
        if not chosen.has_source:
            say(f"{chosen.name}: a task stores nothing, so there is nothing to audit.")
        elif chosen.remote and not options["remote"]:
            say(f"{chosen.name}: NOT audited, as each row may cost a paid call. Add --remote.")
            left_out.append(chosen.name)
        else:
            finished.append(_audit(chosen, say, repair=options["repair"], remote=chosen.remote))
            if not as_json:
                command.stdout.write(_as_text(finished[-1]))

    totals = {name: sum(getattr(run, name) for run in finished) for name in COUNTS}
    if as_json:
        details = {"not_audited": left_out, "runs": [_as_data(run) for run in finished]}
        command.stdout.write(json.dumps(totals | details, indent=2))
    if forgotten := "\n".join(run.undeclared for run in finished if run.undeclared):
        raise CommandError(forgotten, returncode=DRIFT_LEFT)
    _fail_unless_clean(totals, audited=bool(finished))


def _fail_unless_clean(totals: dict[str, int], *, audited: bool) -> None:
    if left := totals["drifted"] - totals["repaired"]:
        message = f"{left:,} drifted and not repaired. Run again with --repair."
        raise CommandError(message, returncode=DRIFT_LEFT)
    if totals["unchecked"]:
        message = f"{totals['unchecked']:,} met a transient failure, and could not be checked."
        raise CommandError(message, returncode=INCOMPLETE)
    if not audited:
        raise CommandError("Nothing was audited.", returncode=INCOMPLETE)


def _audit(
    job: RegisteredJob, say: Callable[[str], None], *, repair: bool, remote: bool
) -> AuditRun:
    follower = Follower(job, say)
    try:
        while True:
            run, made = runs.start(job, repair=repair, remote=remote)
            if not made:
                kind = "repairs" if run.repair else "only reports"
                say(f"{job.name}: joining audit {run.pk}, which is unfinished and {kind}.")
            with logging_redirect_tqdm(), _progress_bar(run) as bar:
                for latest in follower.follow(run):
                    bar.total = max(bar.total, latest.seen)
                    bar.set_postfix(drifted=latest.drifted, refresh=False)
                    bar.update(latest.seen - bar.n)
            if run.repair or not (repair and run.drifted):
                return run
            say(f"{job.name}: that audit found drift, so one that repairs follows.")
    except CancelledError:
        raise CommandError("The audit was cancelled.", returncode=INCOMPLETE) from None
    except KeyboardInterrupt:
        message = "Interrupted. Any workers carry on. Run again to resume, or --cancel to stop."
        raise CommandError(message, returncode=INTERRUPTED) from None


def _progress_bar(run: AuditRun) -> Any:
    return tqdm(
        desc=run.job,
        total=max(run.total, run.seen),
        initial=run.seen,
        unit=" rows",
        # A log file keeps every redraw.
        mininterval=0.1 if sys.stderr.isatty() else 5,
    )


def _as_text(run: AuditRun) -> str:
    counts = ", ".join(f"{getattr(run, name):,} {name}" for name in COUNTS)
    steps = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in run.step_seconds.items())
    shown = run.findings.order_by("pk")[:FINDINGS_SHOWN]
    lines = [f"{run.job}: {counts}, in {run.seconds:.1f} s.", f"  Over all processes: {steps}."]
    for finding in shown:
        lines.append(f"  {finding}")
        lines += [f"      {line}" for line in finding.detail.splitlines()]
    if run.drifted > FINDINGS_SHOWN:
        lines.append(f"  And {run.drifted - FINDINGS_SHOWN:,} more. See the admin, or use --json.")
    return "\n".join(map(printable, lines))


def _as_data(run: AuditRun) -> dict[str, Any]:
    return {
        **{name: getattr(run, name) for name in ("id", "job", *COUNTS, "seconds", "step_seconds")},
        "undeclared": run.undeclared.splitlines(),
        "findings": list(run.findings.order_by("pk").values("key", "kind", "detail")),
    }
