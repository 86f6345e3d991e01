import re

from granian.http import HTTP1Settings

from tests.support.stack import ROOT


def test_nginx_gives_up_an_idle_connection_before_the_web_server_does():
    page = (ROOT / "docs/deployment.md").read_text()
    [seconds] = re.findall(r"upstream [^}]*keepalive_timeout (\d+)s;", page)

    assert int(seconds) * 1000 < HTTP1Settings().header_read_timeout
