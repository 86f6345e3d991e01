"""Concurrent edits share a commit, and each fares as it would have alone."""

from functools import partial
from threading import Event

import pytest
from django.contrib.auth.models import User
from django.db import OperationalError, connection
from django.utils import timezone

from orders.editing import sharing
from orders.editing.plan import Plan
from orders.editing.sharing import shared_commits
from orders.models import Change, Line, Order, Token
from recalc.testing import settle
from tests.support.api import LINE, Api, at_once, create_token, problem
from tests.support.engine import Elsewhere, counter
from tests.support.locks import LOCKS, holding
from tests.support.sharing import queued
from tests.support.waiting import wait_until


@pytest.fixture
def postgresql(database):
    if database != "postgresql":
        pytest.skip("SQLite has one writer at a time")


@pytest.fixture
def commits(monkeypatch):
    """How many submissions each transaction was given."""
    sizes, commit = [], sharing.commit

    def counting(submissions, **options):
        sizes.append(len(submissions))
        return commit(submissions, **options)

    monkeypatch.setattr(sharing, "commit", counting)
    return sizes


def together(*calls):
    return [thread.result() for thread in queued(*calls)]


def adding(api, order, line=LINE, **headers):
    return partial(api.patch, f"{order}/lines", {"add": [line]}, **headers)


def test_a_refused_edit_fails_alone_and_the_rest_keep_their_order(api, commits):
    order, frozen = api.create(), api.create()
    api.post(f"{frozen}/cancel")
    commits.clear()

    answers = together(
        adding(api, order),
        adding(api, order, if_match='"1"'),
        adding(api, order, LINE | {"discount": "0.001"}),
        adding(api, frozen),
        adding(api, "/orders/999"),
        partial(api.patch, f"{order}/lines", {"remove": [999]}),
        adding(api, order, if_match='"2"', idempotency_key="k"),
        adding(api, order, if_match='"2"', idempotency_key="k"),
        partial(api.post, "/orders", {"currency": "EUR", "reference": "A"}),
        partial(api.post, "/orders", {"currency": "EUR", "reference": "A"}),
    )
    settle()

    assert commits == [10]
    assert [a.status_code for a in answers] == [202, 412, 422, 409, 404, 422, 202, 202, 202, 422]
    assert [answers[index].json()["generation"] for index in (0, 6, 7)] == [2, 3, 3]
    assert answers[9].json()["order_id"] == answers[8].json()["id"]
    assert api.totals(order)["total"] == "30.00"
    history = api.get(f"{order}/history").json()["items"]
    assert [change["generation"] for change in history] == [1, 2, 3]
    assert sharing.waits.read()["waited"] >= 10


def test_edits_that_share_a_commit_are_each_counted(api):
    order = api.create()
    together(*[adding(api, order)] * 3)
    assert (counter("touches"), counter("coalesced")) == (4, 3)


def test_quick_clicks_add_up(api):
    order = api.create()
    [line] = api.get(order).json()["lines"]
    clicks = [
        partial(api.patch, f"{order}/lines", {"update": [{"id": line["id"], "quantity_change": n}]})
        for n in [1, 1, -1, "0.5"] * 3
    ]
    assert sorted(answer.json()["generation"] for answer in at_once(*clicks)) == list(range(2, 14))
    assert api.get(order).json()["lines"][0]["quantity"] == "5.5"

    for change in {"quantity_change": 1, "quantity": 1}, {"quantity_change": 999_999_999}:
        refusal = api.patch(f"{order}/lines", {"update": [{"id": line["id"], **change}]})
        assert problem(refusal, 422).startswith("update.0.quantity_change:")


@pytest.mark.parametrize("lock", LOCKS)
def test_a_locked_order_is_set_aside_and_overwrites_nothing(api, postgresql, commits, lock):
    locked, free = api.create(), api.create()
    order = api.get(locked).json()
    body = {"update": [{"id": order["lines"][0]["id"], "quantity": 2}]}
    commits.clear()

    with holding(lock, order["id"], commit=True):
        waiting, other = queued(partial(api.patch, f"{locked}/lines", body), adding(api, free))
        assert other.result().status_code == 202
        assert adding(api, free)().status_code == 202
        assert waiting.is_alive()

    assert waiting.result().json()["generation"] == api.get(locked).json()["generation"]
    assert Line.objects.filter(quantity=2, sku="Theirs" if lock == "line" else "").exists()
    assert sorted(commits) == [1, 1, 2]
    assert sharing.waits.read()["set_aside"] == 1


@pytest.mark.parametrize("lock", ["order", "line"])
def test_if_match_sees_a_write_that_it_had_to_wait_for(api, postgresql, lock):
    order = api.get(api.create()).json()
    body = {"remove": [order["lines"][0]["id"]]}

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchall()

    with holding(lock, order["id"], commit=True):
        edit = Elsewhere(api.patch, f"/orders/{order['id']}/lines", body, if_match='"1"')
        wait_until(is_waiting)
    problem(edit.result(), 412)


def test_a_reference_that_someone_is_inserting_holds_up_no_other(api, postgresql):
    free = api.create()
    with holding(partial(Order.objects.create, reference="A", currency="EUR"), commit=True):
        create = partial(api.post, "/orders", {"currency": "EUR", "reference": "A"})
        waiting, other = queued(create, adding(api, free))
        assert other.result().json()["generation"] == 2
    assert waiting.result().json()["order_id"] == Order.objects.get(reference="A").pk


def test_an_edit_that_crashes_the_commit_fails_alone(api, monkeypatch):
    good, bad = api.create(), api.create()
    apply = Plan.apply

    def crashing(plan, change, actor):
        return 1 / 0 if bad.endswith(f"/{change.order_id}") else apply(plan, change, actor)

    monkeypatch.setattr(Plan, "apply", crashing)
    answers = together(adding(api, good), adding(api, bad), adding(api, good))
    assert [answer.status_code for answer in answers] == [202, 500, 202]
    assert Line.objects.count() == 4


def test_a_commit_whose_fate_is_unknown_is_not_repeated(api, monkeypatch):
    order, commit = api.create(), sharing.commit

    def cut_off(submissions, **options):
        commit(submissions, **options | {"on_commit": None})
        raise OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(sharing, "commit", cut_off)
    assert [answer.status_code for answer in together(*[adding(api, order)] * 2)] == [503, 503]
    assert Change.objects.count() == 3


def test_nobody_is_answered_before_the_commit(api, monkeypatch):
    order, apply = api.create(), Plan.apply
    reached, go_on = Event(), Event()

    def pausing(plan, change, actor):
        if plan.history:
            reached.set()
            go_on.wait(30)
        return apply(plan, change, actor)

    monkeypatch.setattr(Plan, "apply", pausing)
    threads = queued(*[adding(api, order)] * 2)
    assert reached.wait(30)
    assert all(thread.is_alive() for thread in threads)
    go_on.set()
    assert [thread.result().status_code for thread in threads] == [202, 202]


def test_an_edit_that_finds_the_queue_full_commits_alone(api, monkeypatch):
    order = api.create()
    monkeypatch.setattr(sharing, "MAX_WAITING", 0)
    assert adding(api, order)().status_code == 202
    assert shared_commits._waiting == []
    monkeypatch.undo()
    adding(api, order)()
    assert sharing.waits.read()["full"] == 1


@pytest.mark.parametrize(
    ("withdraw", "status"),
    [
        (lambda: Token.objects.filter(name="tests").update(revoked_at=timezone.now()), 401),
        (lambda: User.objects.filter(username="api.tests").update(is_active=False), 401),
        (lambda: Token.objects.filter(name="tests").update(read_only=True), 403),
        (lambda: User.groups.through.objects.filter(user__username="api.tests").delete(), 403),
    ],
)
@pytest.mark.parametrize(
    ("body", "key"),
    [({"add": [LINE]}, "new"), ({"add": [LINE]}, "used"), ("{", "new"), ([], "new")],
)
def test_a_token_that_was_good_a_moment_ago_gets_nothing(api, withdraw, status, body, key):
    other, order = Api(create_token("other")), api.create()
    assert adding(api, order, idempotency_key="used")().status_code == 202
    withdraw()

    edit = partial(api.patch, f"{order}/lines", body, idempotency_key=key)
    refused, accepted = together(edit, adding(other, order))

    problem(refused, status)
    assert accepted.json()["generation"] == 3
    assert Line.objects.count() == 3


def test_a_renamed_token_edits_under_its_new_name(api):
    order = api.create()
    adding(api, order)()
    Token.objects.update(name="renamed")
    assert adding(api, order)().json()["generation"] == 3
    assert Change.objects.get(generation=3).actor == "renamed (API)"
