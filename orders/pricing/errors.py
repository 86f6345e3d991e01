"""Why an order could not be priced."""


class PricingError(Exception):
    """The order cannot be priced until someone changes it or a rate."""

    def __init__(self, message: str, code: str, **details: str) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class ProviderUnavailableError(Exception):
    """The provider failed through no fault of the order, so pricing is tried again."""
