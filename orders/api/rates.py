"""The tax and shipping tables. Both have the same five endpoints."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from hashlib import sha256
from typing import Annotated, Any, Required

import orjson
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from ninja import Body, Path, Query
from pydantic import Field
from typing_extensions import TypedDict

from orders import models
from orders.api.auth import caller, requires
from orders.api.etags import etag, expected_versions
from orders.api.idempotency import idempotent
from orders.api.paging import Page, Paging
from orders.api.problems import Problem
from orders.api.responses import json_response, no_content
from orders.api.routing import Router
from orders.editing import rules
from orders.editing.inputs import (
    Amount,
    Code,
    Currency,
    Day,
    Id,
    OptionalCode,
    Percent,
    Place,
    exact_fields,
)
from orders.models.rates import Rate
from orders.pricing.money import plain
from orders.totals.rate_history import written_by


class _TaxScope(TypedDict, total=False):
    country: Place
    region: Place
    tax_class: Code
    name: OptionalCode
    valid_from: Day | None


@exact_fields
class NewTaxRate(_TaxScope):
    rate: Percent


@exact_fields
class TaxRateUpdate(_TaxScope, total=False):
    rate: Percent


class TaxRate(TypedDict):
    id: int
    country: str
    region: str
    tax_class: str
    rate: str
    name: str
    valid_from: date | None


class _Tariff(TypedDict, total=False):
    country: Place
    amount: Amount
    per_kg: Amount
    free_from: Amount | None
    tax_class: Annotated[OptionalCode, Field(description="If empty, taxed as the goods are.")]


@exact_fields
class NewShippingRate(_Tariff):
    method: Required[Code]
    currency: Required[Currency]


@exact_fields
class ShippingRateUpdate(_Tariff, total=False):
    method: Code
    currency: Currency


class ShippingRate(TypedDict):
    id: int
    method: str
    currency: str
    country: str
    amount: str
    per_kg: str
    free_from: str | None
    tax_class: str


def _rate_router(model: type[Rate], shown: Any, new: Any, update: Any) -> Router:
    noun = str(model._meta.verbose_name)
    router = Router(tags=[f"{noun.capitalize()}s"])

    def operation(verb: str, permission: str, plural: str = "") -> dict[str, Any]:
        return {
            "auth": requires(f"orders.{permission}_{model._meta.model_name}"),
            "summary": f"{verb} {noun}{plural}".title(),
            "operation_id": f"{verb} {noun}{plural}".replace(" ", "_"),
        }

    @router.get("", response=Page[shown], **operation("list", "view", "s"))
    def list_rates(request: HttpRequest, paging: Query[Paging]) -> HttpResponse:
        rates, cursor = paging.of(model._default_manager.all())
        return json_response({"items": list(map(_present, rates)), "next": cursor})

    @router.post("", response={201: shown}, **operation("create", "add"))
    @idempotent
    def create_rate(request: HttpRequest, fields: Body[new]) -> HttpResponse:
        """Reprices the open orders that the rate affects, failed ones too."""
        with written_by(caller(request).actor, rate := model()):
            _save(rate, fields)
        return _answer(rate, 201, Location=f"{request.path}/{rate.pk}")

    @router.get("/{id}", response=shown, **operation("get", "view"))
    def get_rate(request: HttpRequest, id: Path[Id]) -> HttpResponse:
        return _answer(_find(model._default_manager.all(), id))

    @router.patch("/{id}", response=shown, **operation("edit", "change"))
    @idempotent
    def edit_rate(request: HttpRequest, id: Path[Id], fields: Body[update]) -> HttpResponse:
        """Reprices the open orders that the rate affects."""
        with _locked(request, model, id) as rate:
            return _answer(_save(rate, fields))

    @router.delete("/{id}", response={204: None}, **operation("delete", "delete"))
    @idempotent
    def delete_rate(request: HttpRequest, id: Path[Id]) -> HttpResponse:
        """Reprices the open orders that the rate affected. Those that still need it fail."""
        with _locked(request, model, id) as rate:
            rate.delete()
        return no_content()

    return router


def _find(rates: Any, rate_id: int) -> Rate:
    rate: Rate | None = rates.filter(pk=rate_id).first()
    if rate is None:
        raise Problem(404, f"There is no {rates.model._meta.verbose_name} {rate_id}.")
    return rate


@contextmanager
def _locked(request: HttpRequest, model: type[Rate], rate_id: int) -> Iterator[Rate]:
    with transaction.atomic():
        rate = _find(model._default_manager.select_for_update(), rate_id)
        expected = expected_versions(request)
        if expected is not None and _version(rate) not in expected:
            raise Problem(412, "The rate has changed since it was read. Read it again.")
        with written_by(caller(request).actor, rate):
            yield rate


def _save(rate: Rate, changes: Mapping[str, Any]) -> Rate:
    values = _values(rate) | dict(changes)
    values |= rules.clean_places(values)
    if "currency" in values:
        rules.check_amounts(values, "amount", "free_from")
    rules.check_rate_is_new(rate, values)
    for name, value in values.items():
        setattr(rate, name, value)
    try:
        rate.save()
    except IntegrityError:
        raise rules.duplicate_rate(rate) from None
    return rate


def _values(rate: Rate) -> dict[str, Any]:
    return {field.name: getattr(rate, field.name) for field in rate._meta.concrete_fields}


def _present(rate: Rate) -> dict[str, Any]:
    values = _values(rate)
    currency = values.get("currency", "")
    return values | {k: plain(v, currency) for k, v in values.items() if isinstance(v, Decimal)}


def _version(rate: Rate) -> str:
    return sha256(orjson.dumps(_present(rate))).hexdigest()[:16]


def _answer(rate: Rate, status: int = 200, **headers: str) -> HttpResponse:
    return json_response(_present(rate), status, ETag=etag(_version(rate)), **headers)


tax_router = _rate_router(models.TaxRate, TaxRate, NewTaxRate, TaxRateUpdate)
shipping_router = _rate_router(
    models.ShippingRate, ShippingRate, NewShippingRate, ShippingRateUpdate
)
