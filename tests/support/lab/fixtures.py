import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.test import modify_settings

from recalc.engine import install
from recalc.engine.registry import jobs


@contextmanager
def installed(app):
    """An app's models by name, with their tables and triggers, for the length of the block."""
    others = set(jobs)
    with modify_settings(INSTALLED_APPS={"append": app}):
        models = list(apps.get_app_config(app.rpartition(".")[2]).get_models())
        tables = [model for model in models if not model._meta.proxy]
        with connection.schema_editor() as editor:
            for model in tables:
                editor.create_model(model)
        install.install()
        try:
            defined = {name: job.definition for name, job in jobs.items()}
            yield SimpleNamespace(**{model.__name__: model for model in models}, **defined)
        finally:
            own = [jobs.pop(name) for name in jobs.keys() - others]
            install.install()
            with connection.schema_editor() as editor:
                for model in *(job.model for job in own if not job.has_own_model), *tables[::-1]:
                    editor.delete_model(model)
            sys.modules.pop(f"{app}.derived", None)


@pytest.fixture
def lab(transactional_db):
    with installed("tests.support.lab") as app:
        yield app


@pytest.fixture
def shop(transactional_db):
    with installed("tests.support.shop") as app:
        app.reindexed = sys.modules["tests.support.shop.derived"].reindexed
        yield app


@pytest.fixture
def lab_stack(make_stack):
    def make(env=None):
        stack = make_stack({"DJANGO_SETTINGS_MODULE": "tests.support.lab.settings", **(env or {})})
        stack.manage("migrate", "--run-syncdb")
        return stack

    return make
