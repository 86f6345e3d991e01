"""The words for where a derived row stands."""

from enum import IntEnum, StrEnum


class Lane(IntEnum):
    LIVE = 0
    BULK = 1


class State(StrEnum):
    CURRENT = "current"
    PENDING = "pending"
    FAILED = "failed"

    @classmethod
    def of(cls, generation: int, settled_generation: int, parked_generation: int) -> "State":
        if settled_generation >= generation:
            return cls.CURRENT
        return cls.FAILED if parked_generation == generation else cls.PENDING
