"""Makes up orders and charges them as Shopify does. It shares no code with the product."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from random import Random

HEADER = [
    *("Name", "Financial Status", "Currency", "Subtotal", "Shipping", "Taxes", "Total"),
    *("Discount Amount", "Lineitem quantity", "Lineitem name", "Lineitem price", "Lineitem sku"),
    *("Lineitem taxable", "Shipping Zip", "Shipping Province", "Shipping Country", "Cancelled at"),
    *("Lineitem discount", "Duties"),
    *(f"Tax {number} {part}" for number in range(1, 6) for part in ("Name", "Value")),
]
LOCAL = {"State Tax": "6", "County Tax": "0.25", "District": "2.25", "Local": "1", "City": "0.75"}
# Currency, country, province, whether prices include tax, and the taxes of each kind of goods.
MARKETS: list[tuple[str, str, str, bool, list[dict[str, str]]]] = [
    ("USD", "US", "CA", False, [LOCAL]),
    ("USD", "US", "CA", False, [LOCAL | {"Transit": "0.5"}]),
    ("USD", "US", "NY", False, [{"State": "4", "City": "4.5"}, {"City": "4.5"}, {}]),
    ("USD", "US", "AE", False, [{"State Tax": "0"}]),
    ("CAD", "CA", "QC", False, [{"GST": "5", "QST": "9.975"}, {"GST": "5"}]),
    ("EUR", "DE", "", True, [{"DE MwSt": "19"}, {"DE MwSt": "7"}]),
    ("EUR", "PT", "PT-11", True, [{"IVA": "23"}]),
    ("INR", "IN", "TS", True, [{"CGST": "9", "SGST": "9"}, {"CGST": "2.5", "SGST": "2.5"}]),
    ("ZAR", "ZA", "NL", True, [{"VAT": "15"}]),
    ("JPY", "JP", "JP-13", True, [{"CT": "10"}, {"CT": "8"}]),
    ("KWD", "KW", "KW-KU", False, [{}]),
]
UNITS = {"JPY": Decimal(1), "KWD": Decimal("0.001")}


@dataclass
class Sale:
    name: str
    unit: Decimal
    tax: Decimal = Decimal(0)
    total: Decimal = Decimal(0)
    # Charged whatever is bought.
    fee: Decimal = Decimal(0)
    cancelled: bool = False
    rows: list[dict[str, object]] = field(default_factory=list)

    def rounded(self, amount: Decimal) -> Decimal:
        return Decimal(amount).quantize(self.unit, ROUND_HALF_UP)


def make_sale(name: str, random: Random) -> Sale:
    currency, country, province, included, kinds = random.choice(MARKETS)
    sale = Sale(name, UNITS.get(currency, Decimal("0.01")), cancelled=random.random() < 0.1)

    def sometimes(chance: float, most: int) -> Decimal:
        return sale.unit * random.randint(1, most) if random.random() < chance else Decimal(0)

    percent_off = Decimal(random.choice([0, 0, 0, 0, 10, 15, 100])) / 100
    subtotal = discount = Decimal(0)
    charges = []
    for number in range(random.choice([1, 1, 2, 3, 4, 6, 15])):
        quantity, price = random.choice([1, 1, 1, 2, 5, 0]), sometimes(0.97, 30_000)
        own = min(sometimes(0.15, 500), quantity * price)
        gift_card = random.random() < 0.08
        shared = 0 if gift_card else sale.rounded((quantity * price - own) * percent_off)
        net = quantity * price - own - shared
        subtotal, discount = subtotal + net, discount + own + shared
        charges.append((net, {} if gift_card else random.choice(kinds)))
        sale.rows.append(_row(f"SKU-{number}", "Article", quantity, price, own, not gift_card))
    if tip := sometimes(0.1, 2000):
        sale.rows.append(_row("", random.choice(["Tip", "Trinkgeld"]), 1, tip, 0, False))
    shipping, duties = sometimes(0.6, 2500), sometimes(0.05, 4000)
    off_shipping = random.choice([*[Decimal(0)] * 3, shipping, sale.rounded(shipping / 2)])
    charges.append((shipping - off_shipping, random.choice([{}, kinds[0]])))

    taxes = _levied(sale, charges, included)
    if country == "US" and random.random() < 0.1:
        taxes["Retail Delivery Fee 0%"] = sale.fee = Decimal("0.29")
    sale.tax = sum(taxes.values(), Decimal(0))
    sale.total = subtotal + tip + shipping - off_shipping + duties + (0 if included else sale.tax)
    sale.rows[0] |= {
        "Financial Status": random.choice(["paid", "pending", "partially_refunded", "refunded"]),
        "Cancelled at": "2025-03-01 10:00:00 +0100" if sale.cancelled else "",
        "Currency": currency,
        "Shipping Country": country,
        "Shipping Province": province,
        "Shipping Zip": random.choice(["'01067", "K0K 2C0", ""]),
        "Subtotal": subtotal,
        "Shipping": shipping,
        "Discount Amount": discount + off_shipping,
        "Duties": duties or "",
        "Taxes": sale.tax,
        "Total": sale.total,
    }
    for number, (label, amount) in zip(range(1, 6), taxes.items(), strict=False):
        sale.rows[0] |= {f"Tax {number} Name": label, f"Tax {number} Value": amount}
    return sale


def _row(*values: object) -> dict[str, object]:
    names = "sku", "name", "quantity", "price", "discount", "taxable"
    return {f"Lineitem {name}": value for name, value in zip(names, values, strict=True)}


def _levied(
    sale: Sale, charges: list[tuple[Decimal, dict[str, str]]], included: bool
) -> dict[str, Decimal]:
    """Each tax is rounded on each line."""
    taxes: dict[str, Decimal] = {}
    for amount, rates in charges:
        whole = 100 + (sum(map(Decimal, rates.values())) if included else 0)
        for name, rate in rates.items():
            label = f"{name} {rate}%"
            taxes[label] = taxes.get(label, 0) + sale.rounded(amount * Decimal(rate) / whole)
    return taxes


def export_of(sales: Iterable[Sale]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, HEADER)
    writer.writeheader()
    writer.writerows({"Name": sale.name, **row} for sale in sales for row in sale.rows)
    return text.getvalue()
