"""How writes to a job's source models come to touch its rows."""

from recalc.sources.touching import Touching, TouchingQuerySet

__all__ = ["Touching", "TouchingQuerySet"]
