"""The three sweeps: each times some features on two sites, turn and turn about."""

from collections.abc import Iterator, Sequence
from statistics import median
from time import monotonic
from typing import NamedTuple

from benchmarks.arena import WrongResultError
from benchmarks.results import figure, table
from benchmarks.wide import bulk, quick
from benchmarks.wide.feature import Feature
from benchmarks.wide.site import Site, Size

SWEEPS = ("features", "scale", "long")
USUAL_ORDERS, USUAL_LINES = 2000, 20
SCALE_ORDERS, LONG_LINES = 1_000_000, 10_000
# How much more a feature may grow than the work that it has to do.
ALLOWANCE = 1.5
# In each round, a feature is repeated this often, or for this long if that is less.
REPEATS, ROUND_S = 10, 0.15


class Sweep(NamedTuple):
    database: str
    sizes: tuple[Size, Size]
    features: Sequence[Feature]

    def allowed(self, feature: Feature) -> float:
        small, large = (getattr(size, feature.grows_with, 1) for size in self.sizes)
        return ALLOWANCE * large / small


def plan(name: str, databases: Sequence[str], orders: int | None) -> Iterator[Sweep]:
    """`orders` is the usual size or, for `scale`, the larger one."""
    usual = orders or USUAL_ORDERS
    if name == "scale":
        most = orders or SCALE_ORDERS
        sizes = Size(max(1, most // 100), 10, 10), Size(most, 10, 10)
        yield Sweep(databases[-1], sizes, [*quick.ON_THE_TABLE, *quick.ON_ONE_ORDER])
        return
    for database in databases:
        if name == "features":
            sizes = Size(usual, USUAL_LINES), Size(10 * usual, 10 * USUAL_LINES)
            features = [*quick.ON_THE_TABLE, *quick.ON_ONE_ORDER, *quick.FEED, *bulk.FEATURES]
            yield Sweep(database, sizes, features)
        else:
            yield Sweep(database, (Size(usual, 10), Size(usual, LONG_LINES)), quick.ON_ONE_ORDER)


def run(sweep: Sweep, rounds: int, only: Sequence[str]) -> tuple[str, list[str]]:
    """Return a Markdown table, and a message for each feature that failed."""
    features = [
        feature
        for feature in sweep.features
        if not only or any(word.lower() in str(feature).lower() for word in only)
    ]
    if not features:
        return "", []
    rows, failures = [], []
    print(f"{sweep.database}: {sweep.sizes[0]} against {sweep.sizes[1]}", flush=True)
    with Site(sweep.database, sweep.sizes[0]) as small, Site(sweep.database, sweep.sizes[1]) as big:
        for feature in features:
            try:
                low, high = _medians_ms(feature, (small, big), rounds)
            except (WrongResultError, RuntimeError, TimeoutError) as error:
                failures.append(f"{sweep.database}, {feature}: {error}")
                cells = ["", "", "", "", "**failed**"]
            else:
                allowed = sweep.allowed(feature)
                verdict = "met" if high / low <= allowed else "**missed**"
                cells = [figure(low), figure(high), f"{high / low:.2f}×", f"{allowed:g}×", verdict]
            rows.append([str(feature), *cells])
            print(f"  {feature!s:55}", *(f"{cell:>9}" for cell in cells), flush=True)
    sizes = (f"{size}, ms" for size in sweep.sizes)
    return table([sweep.database, *sizes, "Growth", "At most", "Verdict"], rows), failures


def _medians_ms(feature: Feature, sites: Sequence[Site], rounds: int) -> list[float]:
    if feature.once:
        return [feature.seconds(site) * 1000 for site in sites]
    for site in sites:
        feature.seconds(site)  # the first use imports, compiles and connects
    samples: list[list[float]] = []
    stop_at = monotonic() + rounds * ROUND_S
    while len(samples) < rounds or (len(samples) < rounds * REPEATS and monotonic() < stop_at):
        samples.append([feature.seconds(site) for site in sites])
    return [median(column) * 1000 for column in zip(*samples, strict=True)]
