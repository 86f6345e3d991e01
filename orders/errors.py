"""Why an edit is refused. It may also meet `recalc.FrozenError` or `recalc.BacklogFullError`."""


class OrderNotFoundError(Exception):
    def __init__(self, order_id: int) -> None:
        super().__init__(f"There is no order {order_id}.")


class InvalidEditError(Exception):
    """`field` is a path into the edit, such as `currency` or `add.3.discount`."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class OrderChangedError(Exception):
    """The order, or its total, is no longer the one that the caller saw."""


class NotConfirmableError(Exception):
    """The order cannot be confirmed as it stands. `transient` if the same call may work later."""

    def __init__(self, message: str, *, transient: bool) -> None:
        super().__init__(message)
        self.transient = transient
