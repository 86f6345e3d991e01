from django.apps import AppConfig

import recalc


class LabConfig(AppConfig):
    name = "tests.support.lab"

    def ready(self):
        from tests.support.lab.jobs import ActivityJob, SummaryJob

        recalc.register(SummaryJob())
        recalc.register(ActivityJob())
