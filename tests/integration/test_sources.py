"""Touching through cascades, nullable keys and custom managers; backfill; and `settle`."""

from io import StringIO

import pytest
from django.core import checks
from django.core.management import call_command
from django.db import models, transaction
from django.test.utils import isolate_apps

from orders.editing import lifecycle
from recalc import Lane
from recalc.checks.declarations import result_faults, source_faults
from recalc.engine import backfill
from recalc.sources import Touching
from recalc.testing import settle
from tests.support.orders import make_order, totals


@pytest.fixture
def note(lab):
    note = lab.Note.objects.create(
        item=lab.Item.objects.create(), author=lab.Author.objects.create()
    )
    settle()
    return note


def summary(lab, item):
    settle()
    return lab.Summary.objects.values_list("notes", "tags").get(pk=item.pk)


def test_deleting_one_parent_touches_the_other(lab, note):
    note.author.delete()
    assert summary(lab, note.item) == (0, 0)

    other = lab.Note.objects.create(item=note.item, author=lab.Author.objects.create())
    settle()
    lab.Item.objects.all().delete()
    settle()
    assert lab.Activity.objects.get(pk=other.author_id).notes == 0


@pytest.mark.parametrize("first", ["note", "item"])
def test_a_cascade_that_crosses_to_another_owner_touches_it(lab, note, first):
    other = lab.Item.objects.create()
    lab.Note.objects.create(item=other, author=note.author, reply_to=note)
    assert summary(lab, other) == (1, 0)
    (note if first == "note" else note.item).delete()
    assert summary(lab, other) == (0, 0)


@pytest.mark.parametrize("how", ["instance", "queryset", "shelf"])
def test_a_source_goes_once_with_all_that_points_at_it(lab, note, how):
    shelf, item = lab.Shelf.objects.create(), note.item
    lab.Item.objects.update(shelf=shelf, best_note=note)
    part = lab.Item.objects.create(part_of=item)
    tag = lab.Tag.objects.create(item=item)
    keys = sorted([item.pk, part.pk])

    {"instance": item, "queryset": shelf.item_set.all(), "shelf": shelf}[how].delete()

    tag.refresh_from_db()
    assert (tag.item, lab.Summary.objects.count()) == (None, 0)
    assert sorted(lab.summary.deleted) == keys


def test_a_source_from_another_package_can_be_deleted_from_under_a_nullable_key(lab, note):
    lab.Tag.objects.create(item=note.item, author=note.author)
    note.author.delete()
    assert not lab.Activity.objects.exists()
    assert summary(lab, note.item) == (0, 1)


def test_a_deletion_that_is_rolled_back_leaves_no_trace(lab, note):
    with transaction.atomic():
        with transaction.atomic():
            lab.Item.objects.all().delete()
            transaction.set_rollback(True)
        lab.Tag.objects.create(item=note.item)
    assert summary(lab, note.item) == (1, 1)


def test_a_nullable_key_touches_as_it_is_set_and_cleared(lab, note):
    item, tag = note.item, lab.Tag.objects.create()
    assert lab.Tag.objects.update(item=item) == 1
    assert summary(lab, item) == (1, 1)
    item.tag_set.clear()
    assert summary(lab, item) == (1, 0)
    item.tag_set.add(tag)
    assert summary(lab, item) == (1, 1)
    tag.item = None
    lab.Tag.objects.bulk_update([tag], ["item"])
    assert summary(lab, item) == (1, 0)
    assert lab.Tag.objects.all().delete()[0] == 1


def test_a_filtering_manager_touches_and_hides_nothing_from_a_cascade(lab, note):
    with transaction.atomic():
        notes = lab.Note.public.select_for_update()
        assert len(notes) == 1
        notes.update(hidden=True)
        assert len(notes) == 0
    assert lab.Summary.objects.get().state == "pending"
    settle()
    note.author.delete()
    assert summary(lab, note.item) == (0, 0)


def test_the_lab_passes_the_checks(lab):
    assert checks.run_checks(tags=["recalc"]) == []


def parent(on_delete):
    return models.ForeignKey("self", on_delete, null=True, default=None)


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("E020", {"touches": {}}),
        ("E020", {"touches": "totals"}),
        ("E021", {"touches": {"total": "key"}}),
        ("E022", {"touches": {"totals": "kee"}}),
        ("E023", {"touches": {"totals": "pk"}}),
        ("E023", {"touches": {"totals": "parent"}, "parent": parent(models.CASCADE)}),
    ],
)
def test_a_model_that_would_miss_writes_is_reported(code, body):
    sound = {
        "__module__": "orders.models",
        "touches": {"totals": "key"},
        "key": models.IntegerField(),
    }
    with isolate_apps("orders"):
        model = type("Mistaken", (Touching,), sound | body)
        assert [found for _, _, found in source_faults(model)] == [code]


def test_a_result_that_cannot_be_stored_is_reported():
    with isolate_apps("orders"):
        body = {"__module__": "orders.models", "picture": models.BinaryField()}
        [(message, _, _)] = result_faults(type("Thumbnail", (models.Model,), body)._meta.fields)
    assert "'picture'" in message


def run_backfill(*arguments):
    call_command("recalc", "backfill", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def test_backfill_marks_only_the_rows_that_have_no_result(lab, note, monkeypatch):
    monkeypatch.setattr(backfill, "PAGE_ROWS", 2)
    lab.Author.objects.bulk_create([lab.Author() for _ in range(5)])
    assert "activity: 5 marked" in run_backfill()
    assert [row.lane for row in lab.Activity.objects.pending()] == [Lane.BULK] * 5
    assert run_backfill("--job=activity") == "activity: 0 marked.\n"
    settle()
    assert sorted(lab.Activity.objects.values_list("notes", flat=True)) == [0] * 5 + [1]


def test_backfill_of_everything_leaves_frozen_rows(transactional_db):
    kept, frozen = make_order(), make_order()
    settle()
    lifecycle.confirm(frozen, actor="test")
    assert "totals: 1 marked" in run_backfill("--all")
    assert (totals(kept).state, totals(frozen).state) == ("pending", "current")


def test_settle_works_in_a_test_transaction_and_leaves_redis_alone(db, redis_server):
    order = make_order()
    settle()
    assert totals(order).total == 1000
    assert redis_server.client.keys() == []


def test_settle_follows_one_job_into_another_but_not_round_a_loop(lab, note):
    lab.activity.on_change = lambda *_: lab.Tag.objects.create(item=note.item)
    lab.Note.objects.create(item=note.item, author=note.author)
    settle()
    assert lab.Summary.objects.get().tags == 1

    lab.summary.on_change = lambda *_: lab.Tag.objects.create(item=note.item)
    lab.Tag.objects.create(item=note.item)
    with pytest.raises(RuntimeError, match="still touching"):
        settle()


def test_settle_leaves_a_passing_failure_pending(lab):
    with transaction.atomic():
        lab.activity.touch(lab.Author.objects.create(habit="away").pk)
    settle()
    row = lab.Activity.objects.get()
    assert (row.state, row.attempts) == ("pending", 1)
