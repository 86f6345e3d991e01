"""Makes edits share one commit."""

from orders.editing.sharing import shared_commits
from tests.support.engine import Elsewhere
from tests.support.waiting import wait_until


def queued(*calls):
    """Start each call, in this order, while a commit seems to be under way. Returns the threads."""
    under_way = shared_commits._leader = object()
    threads = []
    try:
        for call in calls:
            waiting = len(shared_commits._waiting)
            threads.append(thread := Elsewhere(call))
            wait_until(lambda: len(shared_commits._waiting) > waiting or not thread.is_alive())  # noqa: B023
    finally:
        shared_commits._hand_over(under_way)
    return threads
