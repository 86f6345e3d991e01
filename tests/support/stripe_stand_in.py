"""A loopback server for `POST /v1/tax/calculations`, written from Stripe's API reference.

It checks a request as the reference describes, and taxes it by the small tables below. `calls`
holds each request that reached it. Set `failure` to a status to answer every call with that.
"""

import json
import re
import time
from collections import Counter
from decimal import ROUND_HALF_UP, Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl

KEY = "sk_test_standin1234"
BOOKS, CLOTHES, EXEMPT = "txcd_35010000", "txcd_30011000", "txcd_00000000"
# Canada stands for a place with two taxes on one base. Elsewhere the seller is not registered.
RATES = {"DE": ["19.0"], "IS": ["24.0"], "JP": ["10.0"], "MG": ["20.0"], "KW": ["5.0"]}
RATES |= {"US": ["8.875"], "CA": ["5.0", "7.0"]}
CLOTHES_EXEMPT_BELOW = 11_000

_PARAMETER = re.compile(
    r"currency|tax_date|customer_details\[address_source]"
    r"|customer_details\[address]\[(country|state|postal_code|city|line1)]"
    r"|line_items\[\d+]\[(amount|quantity|reference|tax_behavior|tax_code)]"
    r"|shipping_cost\[(amount|tax_behavior|tax_code)]"
)


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        kind = "api_error" if status >= 500 else "invalid_request_error"
        self.status, self.body = status, {"error": {"type": kind, "message": message, "code": code}}


class StripeStandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls = []
        self.failure = None
        self.failure_code = None
        # Called with each request before it is answered, and may return another answer.
        self.intercept = lambda call: None
        self.env = {
            "ORDERS_PRICING_PROVIDER": "stripe",
            "ORDERS_STRIPE_KEY": KEY,
            "ORDERS_STRIPE_API_BASE": f"http://127.0.0.1:{self.server_port}",
            "ORDERS_STRIPE_TAX_CODES": f"books={BOOKS}, clothes={CLOTHES}, exempt={EXEMPT}",
        }

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        call = _nested(form) | {"at": time.monotonic(), "id": self.headers["Idempotency-Key"]}
        self.server.calls.append(call)
        try:
            self._check(form)
            status, body = 200, self.server.intercept(call) or _calculate(call)
        except Refusal as refusal:
            status, body = refusal.status, refusal.body
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Request-Id", f"req_{len(self.server.calls)}")
        self.end_headers()
        self.wfile.write(content)

    def _check(self, form):
        key = self.headers["Authorization"].removeprefix("Bearer ")
        if key != KEY:
            raise Refusal(401, f"Invalid API Key provided: {key[:8]}****{key[-4:]}")
        if self.path != "/v1/tax/calculations":
            raise Refusal(404, "Unrecognized request URL")
        if self.server.failure:
            raise Refusal(self.server.failure, "Something is wrong.", self.server.failure_code)
        for name in form:
            if not _PARAMETER.fullmatch(name):
                raise Refusal(400, f"Received unknown parameter: {name}", "parameter_unknown")

    def log_message(self, *_):
        pass


def _nested(form):
    call = {}
    for name, value in form.items():
        *path, last = re.findall(r"\w+", name)
        holder = call
        for part in path:
            holder = holder.setdefault(part, {})
        holder[last] = int(value) if last in {"amount", "quantity"} else value
    return call | {"line_items": list(call.get("line_items", {}).values())}


def _calculate(call):
    lines, address = call["line_items"], call["customer_details"]["address"]
    charges = [*lines, *([call["shipping_cost"]] if "shipping_cost" in call else [])]
    if not 1 <= len({line["reference"] for line in lines}) == len(lines) <= 100:
        raise Refusal(400, "Pass 1 to 100 line items, each with its own reference.")
    if any(charge["amount"] < 0 or charge.get("quantity", 1) < 1 for charge in charges):
        raise Refusal(400, "Invalid non-negative integer", "parameter_invalid_integer")
    if address["country"] == "US" and not re.fullmatch(r"\d{5}", address.get("postal_code", "")):
        raise Refusal(400, "The address is not precise enough.", "customer_tax_location_invalid")

    taxable, taxes = Counter(), Counter()
    for charge in charges:
        rates, reason = _rates(charge, address["country"])
        inclusive = charge["tax_behavior"] == "inclusive"
        whole = 100 + inclusive * sum(map(Decimal, rates))
        exact = {rate: charge["amount"] * Decimal(rate) / whole for rate in rates}
        parts = {rate: int(tax.quantize(1, ROUND_HALF_UP)) for rate, tax in exact.items()}
        for rate, tax in parts.items():
            taxes[rate, reason, inclusive] += tax
            base = charge["amount"] - inclusive * sum(parts.values())
            taxable[rate, reason, inclusive] += base if Decimal(rate) else 0
    types = {"5.0": "gst", "7.0": "pst"} if address["country"] == "CA" else {}
    included = sum(tax for (_, _, inclusive), tax in taxes.items() if inclusive)
    added = taxes.total() - included
    return {
        "object": "tax.calculation",
        "amount_total": sum(charge["amount"] for charge in charges) + added,
        "tax_amount_exclusive": added,
        "tax_amount_inclusive": included,
        "tax_breakdown": [
            {
                "amount": tax,
                "inclusive": inclusive,
                "tax_rate_details": {"percentage_decimal": rate, "tax_type": types.get(rate)},
                "taxability_reason": reason,
                "taxable_amount": taxable[rate, reason, inclusive],
            }
            for (rate, reason, inclusive), tax in taxes.items()
        ],
    }


def _rates(charge, country):
    code = charge.get("tax_code")
    if country not in RATES:
        return ["0.0"], "not_collecting"
    cheap = charge["amount"] / charge.get("quantity", 1) < CLOTHES_EXEMPT_BELOW
    if code == EXEMPT or (code == CLOTHES and country == "US" and cheap):
        return ["0.0"], "product_exempt"
    return (["7.0"], "reduced_rated") if code == BOOKS else (RATES[country], "standard_rated")
