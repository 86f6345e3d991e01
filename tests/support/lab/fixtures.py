from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.test import modify_settings

from recalc.engine.registry import jobs


@pytest.fixture
def lab(transactional_db):
    """The lab's models and jobs by name, installed for this test alone."""
    with modify_settings(INSTALLED_APPS={"append": "tests.support.lab"}):
        models = list(apps.get_app_config("lab").get_models())
        with connection.schema_editor() as editor:
            for model in models:
                editor.create_model(model)
        defined = {name: job.definition for name, job in jobs.items()}
        yield SimpleNamespace(**{model.__name__: model for model in models}, **defined)
        del jobs["summary"], jobs["activity"]
        with connection.schema_editor() as editor:
            for model in reversed(models):
                editor.delete_model(model)


@pytest.fixture
def lab_stack(make_stack):
    def make(env=None):
        stack = make_stack({"DJANGO_SETTINGS_MODULE": "tests.support.lab.settings", **(env or {})})
        stack.manage("migrate", "--run-syncdb")
        return stack

    return make
