"""What the order endpoints return. Amounts, quantities and rates are decimal strings."""

from datetime import date, datetime
from typing import Any, NotRequired

from typing_extensions import TypedDict

from orders.models import Status
from orders.queries.present import OrderTotals


class Tax(TypedDict):
    name: str
    rate: str


class Line(TypedDict):
    id: int
    sku: str
    description: str
    quantity: str
    unit_price: str
    discount: str
    weight_grams: int | None
    tax_class: str
    tax_rate: str | None
    taxes: list[Tax] | None
    discount_percent: str | None
    discountable: bool
    amount: str | None


class OrderSummary(TypedDict):
    id: int
    status: Status
    generation: int
    created_at: datetime
    reference: str | None
    customer: str
    currency: str
    country: str
    region: str
    postal_code: str
    street: str
    city: str
    prices_include_tax: bool
    tax_exempt: bool
    discount_percent: str | None
    discount_amount: str | None
    shipping_method: str
    shipping_amount: str | None
    shipping_tax_rate: str | None
    shipping_tax_class: str
    tax_date: date | None
    cash_rounding: str | None
    metadata: dict[str, Any]
    totals: OrderTotals


class Order(OrderSummary):
    lines: list[Line]


class Accepted(TypedDict):
    """The edit is saved. `Location` leads to the totals that include it."""

    id: int
    generation: int


class AcceptedLines(Accepted):
    added: list[int]


class Fault(TypedDict):
    field: str
    message: str


class Result(TypedDict):
    """With the status 202, the saved edit. With any other, the problem."""

    status: int
    id: NotRequired[int]
    generation: NotRequired[int]
    added: NotRequired[list[int]]
    type: NotRequired[str]
    title: NotRequired[str]
    detail: NotRequired[str]
    errors: NotRequired[list[Fault]]
    order_id: NotRequired[int]


class Results(TypedDict):
    results: list[Result]


class Change(TypedDict):
    generation: int
    at: datetime
    actor: str
    action: str
    details: dict[str, Any]
