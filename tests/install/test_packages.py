"""Install the packages into empty environments outside the checkout, and use them there.

These need a package index, so they are not among the quick tests.
"""

import re
import subprocess
import sys
import venv

import httpx
import pytest

from tests.support.stack import ROOT, clean_environment
from tests.support.up import Up

IMPORT_ALL_OF_THE_ENGINE = """
import importlib, importlib.util, pkgutil
import django, django.conf, kombu.transport.redis

django.conf.settings.configure(
    INSTALLED_APPS=["recalc", "django.contrib.auth", "django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()
import recalc

for module in pkgutil.walk_packages(recalc.__path__, "recalc."):
    if not module.name.endswith((".admin", ".pytest_plugin")):
        importlib.import_module(module.name)
print([name for name in ("config", "orders", "ninja", "flower") if importlib.util.find_spec(name)])
"""


def run(*command, cwd=None):
    return subprocess.run(
        command, cwd=cwd, env=clean_environment(), stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def build_wheel(source, directory):
    """Build by way of an sdist, as a release would."""
    run(sys.executable, "-m", "build", "--outdir", directory, source)
    (wheel,) = directory.glob("*.whl")
    return wheel


def install(requirement, environment):
    venv.create(environment)
    pins = f"--constraint={ROOT / 'requirements.txt'}"
    pip = sys.executable, "-m", "pip", "--python", environment / "bin/python"
    run(*pip, "install", "--quiet", "--no-compile", pins, requirement)
    return environment / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_product_does_the_main_job(tmp_path, source):
    package = build_wheel(ROOT, tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    programs = install(package, tmp_path / "venv")
    home = tmp_path / "home"
    home.mkdir()
    (home / "config.py").write_text("raise SystemExit('the user has a config of their own')")

    stack = Up([programs / "order-recalc"], home, "--samples")
    try:
        assert stack.ready().price_an_order() == "22.00"
        with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
            pages = browser.get("/admin/login/").text + browser.get("/api/docs").text
            assets = re.findall(r'"(/static/[^"]+)"', pages)
            assert {browser.get(asset).status_code for asset in assets} == {200}
        assert (home / ".data/db.sqlite3").exists()
    finally:
        print(stack.log)
        stack.terminate()
    for app in ("config", "orders", "recalc"):
        assert_all_files_installed(app, tmp_path / "venv")


def test_the_engine_installs_and_imports_without_the_rest(tmp_path):
    programs = install(build_wheel(ROOT / "deploy/engine", tmp_path), tmp_path / "venv")

    assert run(programs / "python", "-c", IMPORT_ALL_OF_THE_ENGINE, cwd=tmp_path) == "[]\n"
    assert_all_files_installed("recalc", tmp_path / "venv")


def assert_all_files_installed(app, environment):
    """Lua scripts, templates and styles are as necessary as the Python."""
    (site_packages,) = environment.glob("lib/*/site-packages")
    files = run("git", "ls-files", app, cwd=ROOT).splitlines()
    assert files
    assert [file for file in files if not (site_packages / file).exists()] == []
