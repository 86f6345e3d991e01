"""A copy of an example project on a stack's servers, with nothing of ours but `recalc`."""

import shutil
import subprocess
import sys

from tests.support.processes import Process
from tests.support.stack import ROOT


class Bookshop:
    def __init__(self, stack, example):
        self.stack, self.home, self.name = stack, stack.data_dir, example.name
        shutil.copytree(example, self.home, ignore=shutil.ignore_patterns("db.sqlite3*"))
        self.use_engine(ROOT)
        # These shadow the product's packages, wherever they may be installed.
        for name in "config", "orders":
            (self.home / f"{name}.py").write_text(
                "raise AssertionError('Not for recalc to import')"
            )
        self.env = {name: value for name, value in stack.env.items() if not name.startswith("PG")}
        self.env |= {
            "DJANGO_SETTINGS_MODULE": f"{self.name}.settings",
            "PYTHONPATH": str(self.home),
        }
        if stack.postgres:
            self.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(stack.postgres.port)}
            self.env |= {"PGUSER": "postgres", "PGDATABASE": "postgres"}

    def use_engine(self, source):
        (self.home / "recalc").unlink(missing_ok=True)
        (self.home / "recalc").symlink_to(source / "recalc")

    def run(self, *arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, env=self.env, cwd=self.home, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_worker(self):
        command = [sys.executable, "-m", "celery", "-A", self.name, "worker", "-c2", "-linfo"]
        worker = Process(command, self.stack.directory / "worker.log", env=self.env, cwd=self.home)
        self.stack.processes.append(worker)
        worker.wait_ready(lambda: " ready." in worker.log)
        return worker
