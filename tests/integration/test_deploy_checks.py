import re
import secrets

from orders.files.limits import UPLOAD
from tests.support.stack import ROOT, Stack


def test_check_deploy_objects_to_the_one_machine_defaults():
    with Stack(env={"REDIS_URL": ""}, migrated=False) as stack:
        result = stack.manage("check", "--deploy", check=False)

    assert result.returncode == 1
    assert "SECRET_KEY was generated" in result.stderr
    assert "private Redis" in result.stderr


def test_check_deploy_is_clean_with_the_documented_settings(make_stack):
    page = (ROOT / "docs/deployment.md").read_text()
    documented = dict(
        re.findall(r"^([A-Z_]+)=(.+)$", page.split("```ini")[1].split("```")[0], re.MULTILINE)
    )
    stack = make_stack(migrated=False)
    assert {"DATABASE_URL", "REDIS_URL", "SECRET_KEY"} < documented.keys()
    # The page's servers are examples, so this stack's own stand in for them.
    env = documented | {"DATABASE_URL": "", "SECRET_KEY": secrets.token_urlsafe(40)} | stack.env

    result = stack.manage("check", "--deploy", "--fail-level=WARNING", env=env)

    assert "no issues" in result.stdout


def test_the_documented_proxy_lets_the_largest_upload_through():
    page = (ROOT / "docs/deployment.md").read_text()
    [mebibytes] = re.findall(r"client_max_body_size (\d+)m;", page)
    assert int(mebibytes) * 2**20 > UPLOAD.file


def test_a_bad_variable_gets_a_message_and_no_traceback():
    with Stack(env={"LOG_FORMAT": "xml"}, migrated=False) as stack:
        result = stack.manage("serve", check=False)

    assert result.returncode == 1
    assert result.stderr == "Configuration error: LOG_FORMAT: Input should be 'text' or 'json'.\n"
