from orders.models.events import Event, EventType
from orders.models.files import ImportKey, Upload
from orders.models.history import Change
from orders.models.idempotency import IdempotencyRecord
from orders.models.orders import Line, Order, Status
from orders.models.rates import RateChange, ShippingRate, TaxRate
from orders.models.samples import Sample
from orders.models.tokens import Token
from orders.models.totals import Totals

__all__ = [
    "Change",
    "Event",
    "EventType",
    "IdempotencyRecord",
    "ImportKey",
    "Line",
    "Order",
    "RateChange",
    "Sample",
    "ShippingRate",
    "Status",
    "TaxRate",
    "Token",
    "Totals",
    "Upload",
]
