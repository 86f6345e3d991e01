import pytest

from tests.support.released import RELEASES, unpack_release


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The source tree of a released version."""
    return unpack_release(request.param, tmp_path_factory.mktemp("release"))
