import pytest

from tests.support.api import Api


@pytest.fixture
def api(transactional_db):
    return Api()
