"""python -m benchmarks.chaos"""

import argparse
import sys
import time

from benchmarks.chaos.run import run_chaos
from tests.support.stack import Stack


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
    parser.add_argument("--edits", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=4, help="faults of each kind")
    # Longer than the web server keeps an idle thread, or PostgreSQL an idle transaction.
    parser.add_argument("--stall", type=float, default=35, help="seconds that a pause lasts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=["postgresql", "sqlite"], default="postgresql")
    options = parser.parse_args()

    began = time.monotonic()
    with Stack(options.database, {"ORDERS_WEBHOOKS_ALLOW_PRIVATE": "1"}, durable=True) as stack:
        outcome = run_chaos(
            stack,
            edits=options.edits,
            rounds=options.rounds,
            stall_s=options.stall,
            seed=options.seed,
        )
    statuses = outcome.statuses
    print(f"Edits: {statuses[202]:,} acknowledged, {statuses[503]:,} refused with 503, ", end="")
    print(f"{statuses[0]:,} unanswered, in {time.monotonic() - began:.0f} s")
    print(f"Faults: {outcome.faults.total()} {dict(outcome.faults)}")
    print(f"Every total was current {outcome.caught_up_s:.1f} s after the last edit")
    print(f"Events: {outcome.events:,}, in {outcome.webhook_requests:,} webhook requests")
    print(f"Breaches: {len(outcome.breaches)}", *outcome.breaches[:20], sep="\n")
    return 1 if outcome.breaches else 0


if __name__ == "__main__":
    sys.exit(main())
