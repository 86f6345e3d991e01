import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders.events import numbering
from orders.events.webhooks import dispatcher, endpoints, rounds, sender
from orders.events.webhooks.messages import Outcome
from orders.models import Delivery, Endpoint, EventType, Retry
from recalc.clock import now_ms
from recalc.testing import settle
from tests.integration.events.steps import add_events, run_round, run_until, skip_waits
from tests.support.api import Api
from tests.support.orders import make_order
from tests.support.receiver import Receiver, Reply
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


def backlog():
    return endpoints.backlog(Endpoint.objects.get())


def test_a_new_endpoint_gets_later_events_signed_and_as_the_feed_shows_them(subscribe):
    add_events(1)
    receiver, _ = subscribe()
    make_order(reference="Ünïcode")
    settle()
    run_round()
    run_round()

    _, item = Api().get("/events").json()["items"]
    [request] = receiver.requests
    assert request.id == item["id"]
    assert request.payload == {"type": item["type"], "timestamp": item["created_at"], "data": item}
    assert Delivery.objects.values_list("delivered", "status", "attempt").get() == (True, 204, 1)


def test_a_wrong_secret_is_noticed_by_the_receiver(subscribe):
    receiver, _ = subscribe(secret="whsec_" + "A" * 32)
    add_events(1)
    run_round()

    assert (len(receiver.rejected), receiver.requests) == (1, [])


def test_events_wake_the_chore_only_if_there_is_an_endpoint(subscribe, redis_server):
    woken = []
    for _ in range(2):
        make_order()
        settle()
        woken.append(redis_server.client.hexists("recalc:chores:due", "webhooks"))
        subscribe()

    assert woken == [False, True]


def test_with_no_endpoint_a_step_is_one_query(django_assert_num_queries):
    add_events(3)
    with django_assert_num_queries(1):
        assert dispatcher.start_rounds() is False


def test_only_the_chosen_types_are_sent_or_counted(subscribe, monkeypatch):
    monkeypatch.setattr(rounds, "ROUND_EVENTS", 2)
    receiver, _ = subscribe(event_types=[EventType.CONFIRMED])
    add_events(45)
    wanted = add_events(3, EventType.CONFIRMED)
    add_events(5)
    numbering.number_all()
    assert backlog() == (3, 0)
    run_until(lambda: Endpoint.objects.get().sent_sequence == 53)

    assert sorted(request.id for request in receiver.requests) == sorted(wanted)


@pytest.mark.parametrize("starting_s", [0.01, 30])
def test_a_backlog_goes_once_over_few_connections(subscribe, monkeypatch, starting_s):
    monkeypatch.setattr(sender, "STARTING_S", starting_s)
    receiver, _ = subscribe()
    ids = add_events(300)
    run_until(lambda: backlog() == (0, 0))

    assert sorted(request.id for request in receiver.requests) == sorted(ids)
    assert len(receiver.connections) < 100


def test_the_queries_of_a_round_do_not_grow_with_its_events(subscribe):
    _, endpoint = subscribe()
    counts = []
    for size in 2, 200:
        add_events(size)
        numbering.number_all()
        with CaptureQueriesContext(connection) as queries:
            round_ = rounds.begin(endpoint.pk, numbering.last_sequence())
            sent = [Outcome(m, 500 if m.sequence % 2 else 200, "", 1, 0) for m in round_.messages()]
            rounds.finish(round_, sent)
        counts.append(len(queries))
        Retry.objects.all().delete()

    assert counts[0] == counts[1]


def test_one_orders_events_are_first_tried_in_sequence(subscribe):
    receiver, _ = subscribe()
    ids = add_events(40, order_id=7)
    run_until(lambda: backlog() == (0, 0))

    assert [request.id for request in receiver.requests] == ids


def test_a_failure_is_retried_under_the_same_id_after_ever_longer_waits(subscribe):
    receiver, _ = subscribe(Reply(500))
    [uuid] = add_events(1)
    for attempt in range(1, 7):
        skip_waits()
        before = now_ms()
        run_round()
        assert before + 500 * 2**attempt <= Retry.objects.get().due_ms
        assert Retry.objects.get().due_ms <= now_ms() + 1000 * 2**attempt
    Endpoint.objects.update(not_before_ms=0)
    run_round()
    assert len(receiver.requests) == 6

    receiver.reply = Reply()
    skip_waits()
    run_round()
    assert [(r.id, r.payload) for r in receiver.requests] == [
        (uuid, receiver.requests[0].payload)
    ] * 7
    assert (backlog(), Endpoint.objects.get().state) == ((0, 0), "healthy")


def test_a_refused_event_holds_up_no_other_and_its_late_retry_is_not_the_latest(subscribe):
    receiver, _ = subscribe(lambda payload: Reply(400 if payload["data"]["sequence"] == 1 else 200))
    ids = add_events(3, order_id=7)
    run_until(lambda: receiver.events().keys() == set(ids[1:]))
    receiver.reply = Reply()
    skip_waits()
    run_round()

    assert receiver.requests[-1].id == ids[0]
    assert receiver.latest()[7]["id"] == ids[2]


def test_an_outage_is_only_probed_and_everything_follows_as_soon_as_it_ends(subscribe):
    receiver, _ = subscribe(Reply(503))
    ids = add_events(200)
    run_round()

    assert len(receiver.requests) <= sender.CONCURRENCY
    assert sum(backlog()) == 200
    assert Endpoint.objects.values_list("failures", "error").get() == (
        1,
        "The endpoint answered 503.",
    )

    Retry.objects.update(due_ms=now_ms() + 3_600_000)
    receiver.reply = Reply()
    run_until(lambda: receiver.events().keys() == set(ids))


def test_retry_after_pauses_the_endpoint(subscribe):
    receiver, _ = subscribe(Reply(429, headers={"Retry-After": "600"}))
    add_events(1)
    run_round()
    add_events(1)
    run_round()

    assert len(receiver.requests) == 1
    assert Endpoint.objects.get().not_before_ms > now_ms() + 500_000


def test_410_disables_the_endpoint_and_enabling_it_loses_nothing(subscribe):
    receiver, endpoint = subscribe(Reply(410))
    ids = add_events(1)
    run_round()
    ids += add_events(1)
    skip_waits()
    run_round()
    assert (len(receiver.requests), Endpoint.objects.get().state) == (1, "disabled")

    receiver.reply = Reply()
    Endpoint.objects.update(enabled=True)
    endpoints.resume(endpoint)
    run_until(lambda: receiver.events().keys() == set(ids))


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(subscribe, status):
    with Receiver() as elsewhere:
        _, endpoint = subscribe(Reply(status, headers={"Location": elsewhere.url}))
        outcome = endpoints.send_test(endpoint)

    assert (outcome.delivered, elsewhere.connections) == (False, [])
    assert "not followed" in outcome.summary


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_private_address_is_refused_on_connecting_unless_allowed(subscribe, settings, host):
    receiver, endpoint = subscribe()
    endpoint.url = f"http://{host}:{receiver.port}/"
    del settings.ORDERS_WEBHOOKS_ALLOW_PRIVATE

    assert "ORDERS_WEBHOOKS_ALLOW_PRIVATE" in endpoints.send_test(endpoint).summary
    assert receiver.connections == []
    settings.ORDERS_WEBHOOKS_ALLOW_PRIVATE = "1"
    assert endpoints.send_test(endpoint).delivered


@pytest.mark.parametrize("reply", [Reply(delay_s=600), Reply(drip_s=0.1)])
def test_the_deadline_covers_the_whole_request(subscribe, settings, reply):
    settings.ORDERS_WEBHOOKS_TIMEOUT_S = "0.5"
    subscribe(reply)
    add_events(1)
    run_round()

    assert Delivery.objects.get().response == "No complete response within 0.5 s."
    assert backlog() == (0, 1)


@pytest.mark.parametrize("body", [b"x" * 5_000_000, b"\0\xff" * 2000], ids=["long", "binary"])
def test_only_the_start_of_a_response_is_kept(subscribe, body):
    _, endpoint = subscribe(Reply(200, body))

    assert endpoints.send_test(endpoint).delivered
    assert len(Delivery.objects.get().response) == sender.MAX_RESPONSE_BYTES


def test_a_garbled_response_is_a_failure_whose_cause_hides_the_url(subscribe):
    receiver, endpoint = subscribe(Reply(123456))
    endpoint.url = f"{receiver.url}?token=hush"
    outcome = endpoints.send_test(endpoint)

    assert (outcome.status, "[URL]" in outcome.summary) == (None, True)
    assert "hush" not in outcome.summary


def test_hung_endpoints_hold_up_neither_the_step_nor_another_endpoint(subscribe, settings):
    settings.ORDERS_WEBHOOKS_TIMEOUT_S = "60"
    for _ in range(dispatcher.STEP_ENDPOINTS + 2):
        subscribe(Reply(delay_s=600))
    receiver, healthy = subscribe()
    ids = add_events(40)

    wait_until(lambda: not dispatcher.start_rounds() and receiver.events().keys() == set(ids))
    assert not Delivery.objects.exclude(endpoint=healthy).exists()


def test_a_round_that_dies_is_repeated_after_its_lease_and_then_counts_for_nothing(subscribe):
    receiver, endpoint = subscribe()
    ids = add_events(2)
    numbering.number_all()
    lost = rounds.begin(endpoint.pk, 2)
    assert rounds.begin(endpoint.pk, 2) is None

    skip_waits()
    run_until(lambda: receiver.events().keys() == set(ids))
    rounds.finish(lost, [Outcome(next(lost.messages()), 500, "", 1, 0)])
    assert backlog() == (0, 0)
