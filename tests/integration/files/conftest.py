import io

import pytest
from django.core.management import CommandError, call_command


@pytest.fixture
def load(db, tmp_path):
    """Run import_orders on text or bytes, and return what it prints."""

    def run(content, *options):
        path, output = tmp_path / "orders", io.StringIO()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("import_orders", path, *options, stdout=output)
        return output.getvalue()

    return run


@pytest.fixture
def refusal(load):
    def run(content, *options):
        with pytest.raises(CommandError) as caught:
            load(content, *options)
        return str(caught.value)

    return run
