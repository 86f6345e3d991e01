"""Signs and posts messages. It uses no database.

Requests run on an event loop in a thread of their own, so waiting for an endpoint takes neither
a worker slot nor anything that another endpoint needs.
"""

import asyncio
import atexit
import os
import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache
from threading import Thread
from time import monotonic
from typing import TYPE_CHECKING

from standardwebhooks import Webhook

from orders.addresses import open_socket
from orders.conf import OrdersSettings
from orders.events.webhooks.messages import Message, Outcome

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONCURRENCY = 16
# A round starts no request after this long, so that its progress is soon saved.
STARTING_S = 1.0
MAX_RESPONSE_BYTES = 1000
# Common servers close an idle connection after 2 s or more; a request must not cross that.
KEEP_ALIVE_S = 1.5
# A name lookup cannot be interrupted, so one that hangs keeps its thread.
LOOKUP_THREADS = 64


def send(url: str, secrets: Iterable[str], messages: Iterable[Message]) -> Future[list[Outcome]]:
    """Start the messages in order. The outcomes are those of the first so many."""
    loop = _loop(os.getpid())
    signers = [Webhook(secret) for secret in secrets]
    return asyncio.run_coroutine_threadsafe(_send(url, signers, messages), loop)


async def _send(url: str, signers: list[Webhook], messages: Iterable[Message]) -> list[Outcome]:
    session = _session(asyncio.get_running_loop())
    room = asyncio.Semaphore(CONCURRENCY)
    stop_at = monotonic() + STARTING_S
    requests: list[asyncio.Task[Outcome]] = []
    last_of_order: dict[int | None, asyncio.Task[Outcome]] = {}
    halted = False

    async def post(message: Message) -> Outcome:
        nonlocal halted
        try:
            outcome = await _post(session, url, signers, message)
            halted = halted or outcome.gone or outcome.unavailable
            return outcome
        finally:
            room.release()

    for message in messages:
        await room.acquire()
        if earlier := last_of_order.get(message.order_id):
            await earlier
        if halted or (requests and monotonic() > stop_at):
            break
        requests.append(asyncio.create_task(post(message)))
        last_of_order[message.order_id] = requests[-1]
    return await asyncio.gather(*requests)


async def _post(
    session: "ClientSession", url: str, signers: list[Webhook], message: Message
) -> Outcome:
    now, started, timeout_s = (
        datetime.now(UTC),
        monotonic(),
        OrdersSettings.configured().webhooks_timeout_s,
    )
    headers = {
        "webhook-id": str(message.id),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(s.sign(str(message.id), now, message.body) for s in signers),
    }
    status, retry_after, body, problem = None, "", b"", ""
    try:
        async with (
            asyncio.timeout(timeout_s),
            session.post(url, data=message.body, headers=headers, allow_redirects=False) as reply,
        ):
            status, retry_after = reply.status, reply.headers.get("Retry-After", "")
            while chunk := await reply.content.read(MAX_RESPONSE_BYTES - len(body)):
                body += chunk
    except TimeoutError:
        problem = f"No complete response within {timeout_s:g} s."
    except Exception as error:  # whatever an endpoint provokes is that attempt's outcome
        problem = _describe(error)
    # Neither database stores a NUL or half a surrogate pair.
    text = (body or problem.encode(errors="replace"))[:MAX_RESPONSE_BYTES].decode(errors="replace")
    duration_ms = round((monotonic() - started) * 1000)
    return Outcome(
        message, status, text.replace("\0", "\ufffd"), duration_ms, _seconds(retry_after)
    )


def _describe(error: Exception) -> str:
    """Leaves URLs out, as they often hold a token, and this goes to logs and the status."""
    return re.sub(r"https?://\S+", "[URL]", f"{type(error).__name__}: {error}")


def _seconds(retry_after: str) -> int:
    return int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 0


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(LOOKUP_THREADS))
    Thread(target=loop.run_forever, name="webhooks", daemon=True).start()
    return loop


@cache
def _session(loop: asyncio.AbstractEventLoop) -> "ClientSession":
    import aiohttp  # slow to import, and most processes never send

    connector = aiohttp.TCPConnector(
        limit=0, keepalive_timeout=KEEP_ALIVE_S, socket_factory=open_socket
    )
    session = aiohttp.ClientSession(
        connector=connector,
        headers={
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "order-recalc",
        },
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(),  # `_post` sets the one deadline
    )
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(session.close(), loop).result(1))
    return session
