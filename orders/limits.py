"""The most that an order may hold. No decimal has over 15 digits, which SQLite stores exactly."""

from typing import NamedTuple

from orders.pricing.money import AMOUNT_PLACES, PERCENT_PLACES, PRICE_PLACES, QUANTITY_PLACES

MAX_LINES = 20_000
MAX_TAXES = 10  # on one line
MAX_ID = 2**63 - 1
MAX_WEIGHT_GRAMS = 10**9

# For one API request.
MAX_PAGE = 500
MAX_WAIT_S = 30
MAX_KEYS = 100
MAX_VALUES = 25 * MAX_LINES  # room to add, update and remove that many lines at once
MAX_EDITS = 1000
MAX_LINES_READ = 10 * MAX_LINES  # of the stored orders that upserts are matched against
MAX_ERRORS = 20
IDEMPOTENCY_KEY_LENGTH = 255

CODE_LENGTH = 64
NAME_LENGTH = 200
DESCRIPTION_LENGTH = 1000
POSTAL_CODE_LENGTH = 20
METADATA_BYTES = 8192
METADATA_DEPTH = 8


class Digits(NamedTuple):
    total: int
    places: int


QUANTITY = Digits(13, QUANTITY_PLACES)
UNIT_PRICE = Digits(15, PRICE_PLACES)
AMOUNT = Digits(14, AMOUNT_PLACES)
TOTAL = Digits(19, AMOUNT_PLACES)  # only compared, never stored as a decimal
PERCENT = Digits(7, PERCENT_PLACES)
