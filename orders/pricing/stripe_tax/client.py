"""Calls Stripe through a gate, and tells the order's faults from everyone's."""

from decimal import Decimal
from http import HTTPStatus
from typing import Any, NamedTuple

import stripe

from orders.pricing.errors import PricingError, ProviderUnavailableError
from orders.pricing.money import plain
from orders.pricing.provider import Gate
from orders.pricing.values import RateTax

# To connect, and to read. With the wait for a turn, a call fits in a batch's deadline.
TIMEOUT_S = (3, 5)


class Outage(NamedTuple):
    cause: str
    pause_ms: int
    # How many failures in a row it takes, so that one order that upsets Stripe stops no other.
    after_failures: int = 1


class StripeTaxClient:
    def __init__(self, key: str, gate: Gate, api_base: str) -> None:
        self._gate = gate
        # The engine retries instead, as a new request: Stripe would replay a 500 to a repeated one.
        self._stripe = stripe.StripeClient(
            key,
            base_addresses={"api": api_base},
            max_network_retries=0,
            http_client=stripe.RequestsClient(timeout=TIMEOUT_S),
        )

    def __call__(self, request: dict[str, Any]) -> list[RateTax]:
        """Make one billed call. The amounts are in Stripe's units."""
        if refusal := self._gate.enter():
            raise ProviderUnavailableError(refusal)
        try:
            rows = _rows(self._stripe.v1.tax.calculations.create(request))  # type: ignore[arg-type]
        except stripe.StripeError as error:
            if not _is_the_orders_fault(error):
                raise self._report(_outage(error)) from None
            self._gate.passed()
            # Without the request's id, so that failed orders group by cause.
            message = f"Stripe refused this order: {error.user_message}"
            raise PricingError(message, error.code or "stripe_refused") from None
        except (AttributeError, TypeError, ArithmeticError):
            raise self._report(Outage("Stripe's answer could not be read.", 5000, 3)) from None
        self._gate.passed()
        return rows

    def _report(self, outage: Outage) -> ProviderUnavailableError:
        self._gate.failed(*outage)
        return ProviderUnavailableError(outage.cause)


def _rows(calculation: stripe.tax.Calculation) -> list[RateTax]:
    rows: list[RateTax] = [
        {
            "rate": plain(Decimal(part.tax_rate_details.percentage_decimal)),
            "taxable": int(part.taxable_amount),
            "tax": int(part.amount),
            "reason": part.taxability_reason,
        }
        for part in calculation.tax_breakdown
    ]
    for row, part in zip(rows, calculation.tax_breakdown, strict=True):
        if kind := getattr(part.tax_rate_details, "tax_type", None):
            # Such as gst, or sales_tax.
            row["name"] = kind.replace("_", " ").capitalize() if "_" in kind else kind.upper()
    tax = calculation.tax_amount_exclusive + calculation.tax_amount_inclusive
    if sum(row["tax"] for row in rows) != tax:
        raise ArithmeticError("The breakdown does not add up to the tax.")
    return rows


def _is_the_orders_fault(error: stripe.StripeError) -> bool:
    return (
        isinstance(error, stripe.InvalidRequestError)
        and error.http_status == HTTPStatus.BAD_REQUEST
        and error.code != "stripe_tax_inactive"
    )


def _outage(error: stripe.StripeError) -> Outage:
    """In our own words, as Stripe's quote part of the key."""
    match error:
        case stripe.AuthenticationError():
            return Outage("Stripe does not accept the key in ORDERS_STRIPE_KEY.", 10_000)
        case stripe.PermissionError():
            return Outage("The key in ORDERS_STRIPE_KEY may not calculate tax.", 10_000)
        case stripe.StripeError(code="stripe_tax_inactive"):
            return Outage("Stripe Tax has not been activated for this account.", 10_000)
        case stripe.RateLimitError():
            return Outage("Stripe asks for fewer calls: lower ORDERS_STRIPE_RATE_LIMIT.", 1000)
        case stripe.APIConnectionError():
            return Outage("Stripe cannot be reached, or does not answer in time.", 5000, 3)
    return Outage(f"Stripe is failing, with the status {error.http_status}.", 5000, 3)
