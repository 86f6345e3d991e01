import pytest
from django.core.management import CommandError, call_command

from orders import pruning
from orders.events import numbering
from orders.events.webhooks import endpoints
from orders.models import Change, Delivery, Endpoint, Event, IdempotencyRecord
from tests.integration.events.steps import add_events, age, run_round, run_until, skip_waits
from tests.support.api import Api
from tests.support.receiver import Reply

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize(
    ("model", "field", "setting", "default_days"),
    [
        (Event, "created_at", "ORDERS_KEEP_EVENTS_DAYS", 30),
        (Delivery, "at", "ORDERS_KEEP_DELIVERIES_DAYS", 7),
        (Change, "at", "ORDERS_KEEP_HISTORY_DAYS", 3650),
        (IdempotencyRecord, "created_at", "ORDERS_KEEP_IDEMPOTENCY_DAYS", 7),
    ],
)
def test_rows_past_their_age_go_in_chunks(
    subscribe, settings, monkeypatch, model, field, setting, default_days
):
    monkeypatch.setattr(pruning, "CHUNK_ROWS", 2)
    subscribe()
    api = Api()
    for key in "abcde":
        api.post("/orders", {"currency": "EUR"}, idempotency_key=key)
    add_events(5)
    run_until(lambda: Delivery.objects.count() == 5)
    keys = list(model.objects.order_by("pk").values_list("pk", flat=True))
    age(model.objects.all(), field, default_days - 0.5)
    age(model.objects.filter(pk__in=keys[:3]), field, 1)

    assert [pruning.prune(), pruning.prune(), pruning.prune()] == [True, False, False]
    assert sorted(model.objects.values_list("pk", flat=True)) == keys[3:]
    setattr(settings, setting, "0.5")
    pruning.prune()
    assert not model.objects.exists()


def test_an_old_event_behind_a_young_one_waits_so_that_no_gap_opens():
    add_events(3)
    numbering.number_all()
    age(Event.objects.exclude(sequence=2), "created_at", days=31)
    pruning.prune()

    assert sorted(Event.objects.values_list("sequence", flat=True)) == [2, 3]


def test_pruning_bounds_a_backlog_and_every_loss_is_counted(subscribe):
    receiver, _ = subscribe(Reply(500), name="Mail")
    add_events(2)
    run_round()
    add_events(3)
    numbering.number_all()
    age(Event.objects.all(), "created_at", days=31)
    kept = add_events(1)
    numbering.number_all()
    pruning.prune()

    endpoint = Endpoint.objects.get()
    assert (endpoint.dropped, endpoints.backlog(endpoint)) == (5, (1, 0))
    receiver.reply = Reply()
    skip_waits()
    run_round()
    assert list(receiver.events()) == kept


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ORDERS_KEEP_EVENTS_DAYS", "0"),
        ("ORDERS_KEEP_HISTORY_DAYS", "for ever"),
        ("ORDERS_WEBHOOKS_TIMEOUT_S", "nan"),
        ("ORDERS_WEBHOOKS_ALLOW_PRIVATE", "maybe"),
    ],
)
def test_a_bad_setting_stops_start_up(settings, name, value):
    setattr(settings, name, value)
    with pytest.raises(CommandError, match=name):
        call_command("check")
