"""How an app adds to `/metrics`, `recalc status` and the dashboard. Import its module at start-up.

sent = Counter("shop_mails", "Mails handed over.", outcome=("sent", "bounced"))
sent.add(3, "bounced")

@watch
def mail() -> Iterator[Finding]:
    waiting = bounded_count(Mail.objects.filter(sent=False))
    yield Gauge("shop_mails_waiting", "Mails not sent yet.", waiting)
    yield Fact("Mail", f"{waiting} waiting")
    if waiting > 1000:
        yield Trouble("Mail is piling up.", "Check the mail server.")
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from recalc.schedule.state import read_fleet
from recalc.schedule.tally import Tally

# Counting stops here, so that a scrape costs the same however long the backlog is.
COUNT_LIMIT = 50_000
# Live work that has waited this long is stuck.
STUCK_S = 60
# Prometheus keeps `job` for itself.
JOB_LABEL = "recalc_job"


@dataclass(frozen=True)
class Gauge:
    name: str
    help: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fact:
    """A line of the status."""

    label: str
    text: str


@dataclass(frozen=True)
class Link:
    """To a page of the admin, by its URL's name. It is left out where there is no such page."""

    text: str
    page: str
    args: Sequence[Any] = ()
    query: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """A link to a job's rows that are "pending", "retrying" or "failed", perhaps with one error.

    The source's `ModelAdmin` says how its list shows them, in `recalc_filter(state, error)`.
    """

    job: str
    state: str
    error: str = ""


@dataclass(frozen=True)
class Trouble:
    cause: str
    next_step: str
    # Makes `recalc status` exit 1.
    failing: bool = False
    # For the dashboard: the cause, and the rows that it concerns.
    links: Sequence[Link | Rows] = ()


Finding = Gauge | Fact | Trouble
Watcher = Callable[[], Iterable[Finding]]

watchers: list[Watcher] = []
counters: list["Counter"] = []
app_tally = Tally("")


def watch(watcher: Watcher) -> Watcher:
    """Register a function that is called for every scrape, so its queries must be cheap."""
    watchers.append(watcher)
    return watcher


def bounded_count(rows: QuerySet[Any]) -> int:
    return rows.order_by().values("pk")[:COUNT_LIMIT].count()


class Counter:
    """Adds up in Redis over all processes. It may have one label, given with all its values."""

    def __init__(self, name: str, help_text: str, /, **label: Sequence[str]) -> None:
        self.name, self.help = name, help_text
        labels: Mapping[str, Sequence[str]] = label or {"": [""]}
        [(self.label, self.values)] = labels.items()
        counters.append(self)

    def add(self, amount: int = 1, value: str = "") -> None:
        """Does not fail when Redis is down: the amount is then sent with the next."""
        if value not in self.values:
            raise ValueError(f"{self.name} has no label value {value!r}.")
        app_tally.add({self.field(value): amount})

    def read(self) -> dict[str, int]:
        """The count for each value of the label. Empty while Redis is down."""
        fleet = read_fleet()
        return {value: fleet.app_counters[self.field(value)] for value in self.values if fleet}

    def field(self, value: str) -> str:
        return f"{self.name}:{value}"
