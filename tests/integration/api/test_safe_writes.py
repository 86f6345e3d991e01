"""If-Match and Idempotency-Key."""

from functools import partial
from threading import Barrier

import pytest

from orders import editing
from orders.editing import answers
from orders.models import Change, IdempotencyRecord, Line, Order, TaxRate
from recalc.testing import settle
from tests.support.api import LINE, Api, at_once, create_token, problem

WRITES = [
    ("PATCH", "", {"customer": "B"}),
    ("PATCH", "/lines", {"add": [LINE]}),
    ("POST", "/recalculate", None),
    ("POST", "/confirm", None),
    ("POST", "/cancel", None),
    ("DELETE", "", None),
]
each_write = pytest.mark.parametrize(("method", "suffix", "body"), WRITES)


def answer(response):
    headers = ("ETag", "Location", "Content-Type")
    return response.status_code, response.content, *map(response.get, headers)


@each_write
def test_a_stale_etag_changes_nothing_and_a_fresh_one_survives_settling(api, method, suffix, body):
    order = api.create()
    stale = api.get(order)["ETag"]
    fresh = api.patch(order, {"customer": "A"})["ETag"]
    settle()
    before = api.get(order).json()
    for wrong in stale, stale[:-1] + '-gzip"', "nonsense", "":
        problem(api.send(method, order + suffix, body, if_match=wrong), 412)
    assert api.get(order).json() == before
    assert api.send(method, order + suffix, body, if_match=fresh).status_code < 300


@pytest.mark.parametrize("header", ["*", '"9", "1"', 'W/"1"', '"1-gzip"', 'W/"1-br"'])
def test_other_forms_of_if_match(api, header):
    assert api.patch(api.create(), {}, if_match=header).status_code == 202


def test_of_several_writers_with_one_etag_only_one_wins(api):
    edit = partial(api.patch, f"{api.create()}/lines", {"add": [LINE]}, if_match='"1"')
    assert sorted(each.status_code for each in at_once(*[edit] * 6)) == [202] + [412] * 5


@each_write
def test_a_repeat_gets_the_first_answer(api, method, suffix, body):
    send = partial(api.send, method, api.create() + suffix, body, if_match='"1"')
    first, repeat = send(idempotency_key="k"), send(idempotency_key="k")
    assert first.status_code < 300
    assert answer(repeat) == answer(first)
    assert repeat["Idempotent-Replayed"] == "true"
    assert Change.objects.count() == 2


@pytest.mark.parametrize(
    ("bare", "quoted"), [("k", '"k"'), ('a"b\\', r'"a\"b\\"'), ("k" * 255, f'"{"k" * 255}"')]
)
def test_a_key_is_the_same_in_quotes(api, bare, quoted):
    send = partial(api.post, "/orders", {"currency": "EUR"})
    assert answer(send(idempotency_key=quoted)) == answer(send(idempotency_key=bare))
    assert Order.objects.count() == 1


@pytest.fixture
def neck_and_neck(monkeypatch):
    """Makes two requests both find their key unused before either goes on."""
    find, submit, both, waits = answers.find, editing.submit, Barrier(2), [True, True]

    def meet():
        if waits and waits.pop():
            both.wait(30)

    def find_together(key):
        first = find(key)
        meet()
        return first

    monkeypatch.setattr(answers, "find", find_together)
    # The write path looks for the key under the order's lock, so these can only set out together.
    monkeypatch.setattr(editing, "submit", lambda submission: meet() or submit(submission))


@each_write
def test_a_retry_that_races_the_original_writes_once(api, neck_and_neck, method, suffix, body):
    send = partial(api.send, method, api.create() + suffix, body, idempotency_key="k")
    first, second = at_once(send, send)
    assert first.status_code < 300
    assert answer(first) == answer(second)
    assert Change.objects.count() == 2


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/orders", {"currency": "EUR"}, Order),
        ("/orders", {"currency": "EUR", "reference": "A"}, Order),
        ("/tax-rates", {"rate": 5}, TaxRate),
    ],
)
def test_racing_creations_create_once(api, neck_and_neck, path, body, model):
    first, second = at_once(*[partial(api.post, path, body, idempotency_key="k")] * 2)
    assert answer(first) == answer(second)
    assert model.objects.count() == 1


def test_a_key_belongs_to_one_request_of_one_caller(api):
    lines, others = (f"{api.create()}/lines" for _ in range(2))
    send = partial(api.patch, idempotency_key="k")
    first = send(lines, {"add": [LINE]})
    respelled = {"tax_rate": 0, "unit_price": 10, "quantity": 1}
    assert answer(send(lines, {"add": [respelled]})) == answer(first)
    assert "different request" in problem(send(lines, {"add": [LINE, LINE]}), 422)
    assert "different request" in problem(send(others, {"add": [LINE]}), 422)
    assert Line.objects.count() == 3
    Api(create_token("another")).patch(lines, {"add": [LINE]}, idempotency_key="k")
    assert Line.objects.count() == 4


def test_a_refusal_does_not_use_up_a_key(api):
    order = api.create()
    problem(api.patch(order, {}, if_match='"7"', idempotency_key="k"), 412)
    for key in "", '""', "k" * 256:
        assert "Idempotency-Key" in problem(api.patch(order, {}, idempotency_key=key), 422)
    assert not IdempotencyRecord.objects.exists()
    assert api.patch(order, {}, idempotency_key="k").status_code == 202


@each_write
def test_a_write_whose_answer_cannot_be_saved_is_undone(api, monkeypatch, method, suffix, body):
    order = api.create()
    before = api.get(order).json()
    monkeypatch.setattr(answers, "save", lambda *_: 1 / 0)
    problem(api.send(method, order + suffix, body, idempotency_key="k"), 500)
    assert api.get(order).json() == before
