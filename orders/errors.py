"""Why an edit is refused. It may also meet `recalc.FrozenError` or `recalc.BacklogFullError`."""


def frozen_message(order_id: int, status: str) -> str:
    return f"Order {order_id} is {status}, and cannot be changed."


class OrderNotFoundError(Exception):
    def __init__(self, order_id: int) -> None:
        super().__init__(f"There is no order {order_id}.")


class InvalidEditError(Exception):
    """`field` is a path into the edit, such as `currency` or `add.3.discount`."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class DuplicateReferenceError(InvalidEditError):
    def __init__(self, reference: str, order_id: int) -> None:
        super().__init__("reference", f'Another order has the reference "{reference}".')
        self.order_id = order_id


class OrderChangedError(Exception):
    """The order, or its total, is no longer the one that the caller saw."""

    def __init__(
        self, message: str = "The order has changed since it was read. Read it again."
    ) -> None:
        super().__init__(message)


class OrderBusyError(Exception):
    def __init__(self, order_id: int) -> None:
        super().__init__(
            f"Another transaction holds a lock on order {order_id}. Try again shortly."
        )


class TooManyLinesError(Exception):
    def __init__(self, most: int) -> None:
        super().__init__(
            f"The orders to match, or to give a new currency, have over {most:,} "
            "lines between them. Send fewer at a time."
        )


class NotConfirmableError(Exception):
    """The order cannot be confirmed as it stands. `transient` if the same call may work later."""

    def __init__(self, message: str, *, transient: bool) -> None:
        super().__init__(message)
        self.transient = transient
