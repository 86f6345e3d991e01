"""The exceptions that jobs raise, and those that editors must expect."""

from collections.abc import Mapping
from datetime import datetime


class PermanentError(Exception):
    """Fails one row until it is touched or retried, or until the time `expires`."""

    expires: datetime | None = None

    def __init__(
        self, message: str, code: str = "error", details: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.details = dict(details or {})


class TransientError(Exception):
    """Retries one row, with backoff, for as long as it keeps failing this way."""


class FrozenError(Exception):
    """A write would change the inputs or the result of a frozen row."""


class BacklogFullError(Exception):
    """The backlog is at capacity, and the policy is to reject new work."""
