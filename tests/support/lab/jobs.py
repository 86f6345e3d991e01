import os
import time
from collections import Counter

import recalc
from recalc.engine.registry import jobs
from tests.support.lab.models import Activity, Author, Note, Summary, Tag


def count(model, field, keys):
    return Counter(model.objects.filter(**{f"{field}__in": keys}).values_list(field, flat=True))


class SummaryJob(recalc.Job):
    name, model, quiet_ms = "summary", Summary, 50

    def __init__(self):
        self.extra, self.changed, self.deleted = {}, [], []

    def load(self, keys):
        notes, tags = count(Note, "item", keys), count(Tag, "item", keys)
        return {key: {"notes": notes[key], "tags": tags[key]} for key in keys}

    def compute(self, data):
        return dict.fromkeys(jobs[self.name].rows.writer.result_fields) | data | self.extra

    def on_change(self, settled, parked):
        self.changed += settled

    def on_delete(self, keys, frozen):
        self.deleted += keys


class ActivityJob(recalc.Job):
    """An author's habit says how computing goes."""

    name, model, batch_size = "activity", Activity, 10

    def load(self, keys):
        notes = count(Note, "author", keys)
        habits = Author.objects.filter(pk__in=keys).values_list("pk", "habit")
        return {key: (notes[key], habit) for key, habit in habits}

    def compute(self, data):
        notes, habit = data
        if habit == "slow":
            time.sleep(0.05)
        elif habit == "deadly":
            os._exit(1)
        elif habit == "away":
            raise recalc.TransientError("Try later.")
        return {"notes": notes}
