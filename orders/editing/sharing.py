"""Lets concurrent edits share a commit: whoever finds none under way saves all that wait.

Nobody waits for company, and nobody is answered before their own commit. Whatever cannot be saved
promptly is set aside, for its own thread to save alone.
"""

from collections import Counter
from threading import Lock
from time import monotonic

from orders.editing.changes import Outcome, Submission
from orders.editing.commit import commit
from orders.errors import OrderBusyError
from recalc import monitor
from recalc.outages import is_contention, is_outage

MAX_WAITING = 100
# For the waits that cannot be skipped, as for a reference that another transaction is inserting.
LOCK_TIMEOUT_MS = 50
COUNT_EVERY_S = 1

waits = monitor.Counter(
    "orders_edit_waits",
    "Edits that waited for a shared commit, were set aside from one, or found its queue full.",
    outcome=("waited", "set_aside", "full"),
)


class _Ticket:
    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        self.leads = False
        # `None` once it is woken means: save it alone.
        self.outcome: Outcome | Exception | None = None
        self.asleep = Lock()
        self.asleep.acquire()


class SharedCommits:
    def __init__(self) -> None:
        self._lock = Lock()
        self._waiting: list[_Ticket] = []
        self._leader: _Ticket | None = None
        self._counts: Counter[str] = Counter()
        self._count_at = 0.0

    def save(self, submission: Submission) -> Outcome:
        """For one small change, outside any transaction."""
        ticket = _Ticket(submission)
        if self._join(ticket):
            ticket.asleep.acquire()
        if ticket.leads:
            self._lead(ticket)
        if isinstance(ticket.outcome, Exception):
            raise ticket.outcome
        return commit([submission], small=True)[0] if ticket.outcome is None else ticket.outcome

    def _join(self, ticket: _Ticket) -> bool:
        """Returns whether it must wait to be woken."""
        with self._lock:
            if len(self._waiting) >= MAX_WAITING:
                self._counts["full"] += 1
                return False
            self._waiting.append(ticket)
            if self._leader is None:
                self._leader, ticket.leads = ticket, True
                return False
            self._counts["waited"] += 1
            return True

    def _lead(self, leader: _Ticket) -> None:
        with self._lock:
            tickets, self._waiting = self._waiting, []
        try:
            self._commit(leader, tickets)
        finally:
            self._hand_over(leader)
            set_aside = sum(ticket.outcome is None for ticket in tickets)
            for ticket in tickets:
                if ticket is not leader:
                    ticket.asleep.release()
        self._count(set_aside)

    def _commit(self, leader: _Ticket, tickets: list[_Ticket]) -> None:
        try:
            outcomes = commit(
                [ticket.submission for ticket in tickets],
                wait=False,
                small=True,
                lock_timeout_ms=LOCK_TIMEOUT_MS,
                # The next commit need not wait for Redis.
                on_commit=lambda: self._hand_over(leader),
            )
        except Exception as error:
            # After an outage the commit may have happened, so nothing is tried again.
            if self._leader is not leader or (is_outage(error) and not is_contention(error)):
                for ticket in tickets:
                    ticket.outcome = error
            return
        for ticket, outcome in zip(tickets, outcomes, strict=True):
            if not (isinstance(outcome, list) and isinstance(outcome[0], OrderBusyError)):
                ticket.outcome = outcome

    def _hand_over(self, leader: _Ticket) -> None:
        with self._lock:
            if self._leader is leader:
                self._leader = next(iter(self._waiting), None)
                if self._leader:
                    self._leader.leads = True
                    self._leader.asleep.release()

    def _count(self, set_aside: int) -> None:
        """Tell Redis once a second, and when the queue falls idle."""
        with self._lock:
            self._counts["set_aside"] += set_aside
            if self._leader and monotonic() < self._count_at:
                return
            counts, self._counts = +self._counts, Counter()
            self._count_at = monotonic() + COUNT_EVERY_S
        for outcome, amount in counts.items():
            waits.add(amount, outcome)


shared_commits = SharedCommits()
