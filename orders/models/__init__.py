from orders.models.events import Event, EventType, Feed
from orders.models.files import ImportKey, Upload
from orders.models.history import Change
from orders.models.idempotency import IdempotencyRecord
from orders.models.orders import Line, Order, Status
from orders.models.pricing_settings import PricingSettings
from orders.models.rates import RateRevision, ShippingRate, TaxRate
from orders.models.samples import Sample
from orders.models.tokens import Token
from orders.models.totals import Totals
from orders.models.webhooks import Delivery, Endpoint, Retry

__all__ = [
    "Change",
    "Delivery",
    "Endpoint",
    "Event",
    "EventType",
    "Feed",
    "IdempotencyRecord",
    "ImportKey",
    "Line",
    "Order",
    "PricingSettings",
    "RateRevision",
    "Retry",
    "Sample",
    "ShippingRate",
    "Status",
    "TaxRate",
    "Token",
    "Totals",
    "Upload",
]
