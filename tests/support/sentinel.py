"""A Redis primary and its replica under a Sentinel, all with passwords.

with SentinelGroup() as redis:
    stack = make_stack(env={"REDIS_URL": redis.url})
    redis.fail_over()  # kills the primary, and returns once the replica is promoted
    redis.heal()       # the old primary comes back, as the replica
"""

from contextlib import ExitStack
from typing import Any, Self

from tests.support.processes import Process, free_port
from tests.support.servers import RedisServer
from tests.support.waiting import wait_until

SERVICE = "orders"
PASSWORD = "redis-password"
SENTINEL_PASSWORD = "sentinel-password"
DATABASE = 2


class Sentinel(RedisServer):
    def __init__(self, primary: RedisServer) -> None:
        super().__init__(settings={"requirepass": SENTINEL_PASSWORD})
        self._file = self.directory / "sentinel.conf"
        self._file.write_text(
            f"bind 127.0.0.1\nport {self.port}\nrequirepass {SENTINEL_PASSWORD}\n"
            f"sentinel monitor {SERVICE} 127.0.0.1 {primary.port} 1\n"
            f"sentinel auth-pass {SERVICE} {PASSWORD}\n"
            f"sentinel down-after-milliseconds {SERVICE} 2000\n"
            f"sentinel failover-timeout {SERVICE} 5000\n"
        )

    def _launch(self) -> Process:
        command = [str(self.executable), str(self._file), "--sentinel"]
        return Process(command, self.log_file, cwd=self.directory)


class SentinelGroup:
    def __init__(self) -> None:
        settings = {
            "requirepass": PASSWORD,
            "masterauth": PASSWORD,
            "repl-diskless-sync-delay": "0",
        }
        with ExitStack() as cleanup:
            self.servers = [cleanup.enter_context(RedisServer(settings=settings)) for _ in range(2)]
            _replicate(self.servers[1], self.servers[0])
            self.sentinel = cleanup.enter_context(Sentinel(self.servers[0]))
            self._cleanup = cleanup.pop_all()
        # The first Sentinel in the list is down, as any one of them may be.
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{self.sentinel.port}"
        self.url = (
            f"redis+sentinel://:{PASSWORD}@{hosts}/{SERVICE}/{DATABASE}"
            f"?sentinel_password={SENTINEL_PASSWORD}"
        )

    @property
    def primary(self) -> RedisServer:
        port = self._state()["port"]
        return next(server for server in self.servers if server.port == port)

    def _state(self) -> Any:
        return self.sentinel.client.sentinel_master(SERVICE)

    def fail_over(self, *, silently: bool = False) -> None:
        """`silently` hangs the primary, which leaves its connections open, as a dead host does."""
        old = self.primary
        (old.freeze if silently else old.kill)()
        wait_until(lambda: self.primary is not old, 120, what="the replica's promotion")

    def heal(self) -> None:
        """Start whichever server is down or hung, and wait until the replica has caught up."""
        for server in self.servers:
            server.thaw()
            server.start()

        def replicating() -> bool:
            failing_over = "failover_in_progress" in self._state()["flags"]
            primary = self.primary
            [replica] = (server for server in self.servers if server is not primary)
            if replica.client.info("replication")["role"] == "master" and not failing_over:
                # The Sentinel would do this too, but ten seconds later.
                replica.client.replicaof("127.0.0.1", str(primary.port))
            return bool(replica.client.info("replication").get("master_link_status") == "up")

        wait_until(replicating, 120, what="the replica to catch up", every=0.2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()


def _replicate(replica: RedisServer, primary: RedisServer) -> None:
    replica.client.replicaof("127.0.0.1", str(primary.port))
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
