"""A private RabbitMQ on loopback, with an Erlang port mapper of its own."""

import os
from typing import Any

from config.local.ports import is_listening
from tests.support.processes import Process, free_port
from tests.support.servers import Server


class RabbitServer(Server):
    program = "rabbitmq-server"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        mapper_port, home = str(free_port()), self.directory
        self._env = os.environ | {
            "HOME": str(home),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": mapper_port,
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(self.port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_MNESIA_BASE": str(home / "data"),
            "RABBITMQ_LOG_BASE": str(home),
            "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "plugins"),
        }
        # Left to RabbitMQ, the mapper would be a daemon that outlives the test.
        self._mapper = Process(["epmd"], home / "epmd.log", env=self._env)
        self._mapper.wait_ready(lambda: is_listening(("127.0.0.1", int(mapper_port))))

    def _launch(self) -> Process:
        return Process([self.executable], self.log_file, env=self._env, cwd=self.directory)

    def answers(self) -> bool:
        return is_listening(("127.0.0.1", self.port))

    def close(self) -> None:
        if self.running:
            self.kill()
        self._mapper.kill()
        super().close()
