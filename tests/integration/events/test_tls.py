"""Webhooks over TLS, sent from a process of its own, since trust is read at start-up."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime

import trustme

from tests.support.receiver import Receiver

SEND = """
import json, sys
from orders.events.webhooks import messages, sender
for url, secret in json.load(sys.stdin):
    print(sender.send(url, [secret], [messages.Message.test()]).result()[0].summary)
"""


def serving(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    return Receiver(tls=context)


def test_only_a_receiver_that_a_trusted_authority_vouches_for_gets_a_request(tmp_path):
    ours, bundle = trustme.CA(), tmp_path / "authority.pem"
    ours.cert_pem.write_to_path(bundle)
    cases = {
        "answered 204": ours.issue_cert("127.0.0.1"),
        "mismatch": ours.issue_cert("other.example"),
        "has expired": ours.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)),
        "unable to get local issuer": trustme.CA().issue_cert("127.0.0.1"),
    }
    variables = {"SSL_CERT_FILE": str(bundle), "ORDERS_WEBHOOKS_ALLOW_PRIVATE": "true"}
    with ExitStack() as stack:
        receivers = [stack.enter_context(serving(each)) for each in cases.values()]
        summaries = subprocess.check_output(
            [sys.executable, "-m", "config", "shell", "--no-imports", "-c", SEND],
            input=json.dumps([(each.url, each.secret) for each in receivers]),
            env=os.environ | variables | {"DJANGO_SETTINGS_MODULE": "config.settings"},
            text=True,
        )

    for expected, summary in zip(cases, summaries.splitlines(), strict=True):
        assert expected in summary
    assert [len(each.requests) + len(each.rejected) for each in receivers] == [1, 0, 0, 0]
