"""Public data sets, which are not part of the project. Tests skip without them."""

import os
from pathlib import Path

import pytest


def outside_data(name: str) -> Path:
    if not os.environ.get("OUTSIDE_DATA"):
        pytest.skip("OUTSIDE_DATA is not set")
    return Path(os.environ["OUTSIDE_DATA"], name)
