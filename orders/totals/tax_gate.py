"""The gate that all calls to the tax service pass, and what it shows of them."""

from collections.abc import Iterator

from recalc import Gate
from recalc.monitor import Counter, Fact, Finding, Gauge, Rows, Trouble

calls = Counter("orders_tax_calls", "Calls to the tax service.", outcome=("answered", "failed"))


class TaxGate(Gate):
    def passed(self) -> None:
        super().passed()
        calls.add(1, "answered")

    def failed(self, cause: str, pause_ms: int, after_failures: int) -> None:
        super().failed(cause, pause_ms, after_failures)
        calls.add(1, "failed")

    def findings(self) -> Iterator[Finding]:
        cause = self.paused_by()
        if cause is None:
            return
        yield Gauge("orders_tax_calls_paused", "Whether calls are paused.", bool(cause))
        yield Fact("Tax service", f"{self.name}, {'paused' if cause else 'not paused'}")
        if cause:
            yield Trouble(
                f"Calls to {self.name} are paused. {cause}",
                "One call is tried every few seconds, and orders stay pending until one passes. "
                "After changing a setting, restart the workers and the web servers.",
                links=[Rows("totals", "retrying")],
            )
