"""Puts the routers together. Include this module under `/api/`."""

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, re_path
from ninja.errors import HttpError, ValidationError
from ninja.openapi.docs import Swagger

from orders.api import edits, events, orders, rates, totals
from orders.api.auth import refuse, requires
from orders.api.openapi import DocumentedAPI
from orders.api.parsing import ExactParser
from orders.api.problems import Problem

api = DocumentedAPI(
    title="order-recalc",
    version="1",
    description="An edit is saved at once and answered with 202. Its totals follow at `Location`.",
    urls_namespace="api",
    auth=requires("orders.view_order"),
    parser=ExactParser(),
    docs=Swagger({"validatorUrl": None}),  # or the page would call swagger.io
)
for kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(kind, refuse)

api.add_router("", orders.router)
api.add_router("", edits.router)
api.add_router("", totals.router)
api.add_router("", events.router)
api.add_router("/tax-rates", rates.tax_router)
api.add_router("/shipping-rates", rates.shipping_router)


def _not_found(request: HttpRequest) -> HttpResponse:
    return Problem(404, "There is nothing at this address. /api/docs lists them all.").response()


_patterns, _, app_name = api.urls
# The root comes first, as ninja's own answer there is an HTML 404.
urlpatterns = [path("", _not_found), *_patterns, re_path("", _not_found)]
