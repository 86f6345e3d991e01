"""The interface behind which orders are priced, and its default."""

from abc import ABC, abstractmethod
from typing import Protocol

from orders.pricing.rates import Rates
from orders.pricing.tax import price
from orders.pricing.values import Figures, OrderInput


class Provider(ABC):
    # A remote provider is slow or paid: edit requests and routine audits never call it.
    remote = False
    # How many orders of a batch a remote provider prices at once.
    concurrency = 8
    # The most orders in one batch, where the default would take too long.
    batch_size: int | None = None

    @abstractmethod
    def price(self, order: OrderInput, rates: Rates) -> Figures:
        """Raise `PricingError` to fail the order, or `ProviderUnavailableError` to retry it."""


class Gate(Protocol):
    """A rate limit and a pause, which a remote provider shares with all other processes."""

    def enter(self) -> str:
        """Wait for a turn and return "", or return the reason why no call may be made now."""

    def passed(self) -> None:
        """The service answered."""

    def failed(self, cause: str, pause_ms: int, after_failures: int) -> None:
        """Pause all calls, if so many have now failed in a row."""


class TableProvider(Provider):
    """Takes tax from the lines' own rates and the rate tables."""

    def __init__(self, *, round_per_line: bool = False) -> None:
        self.round_per_line = round_per_line

    def price(self, order: OrderInput, rates: Rates) -> Figures:
        return price(order, rates, round_per_line=self.round_per_line)
