"""A feature is one timed use of a site."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from benchmarks.wide.site import Reply, Site


class Feature(NamedTuple):
    interface: str
    name: str
    use: Callable[[Site], Reply | float]
    # The part of a site's size with which its time may grow, if any.
    grows_with: Literal["", "lines", "orders"] = ""
    # Whether it is too slow, or changes too much, to be repeated.
    once: bool = False

    def __str__(self) -> str:
        return f"{self.interface}: {self.name}"

    def seconds(self, site: Site) -> float:
        result = self.use(site)
        return result.seconds if isinstance(result, Reply) else result
