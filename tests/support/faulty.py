"""Pricing providers that misbehave as an order's postal code tells them to."""

import os
import signal
import time
from pathlib import Path

from orders.pricing.errors import ProviderUnavailableError
from orders.pricing.provider import TableProvider


class Faulty(TableProvider):
    def price(self, order, rates):
        fault = order.postal_code
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif fault == "hang":
            time.sleep(300)
        elif fault == "raise":
            raise ZeroDivisionError("a bug in the provider")
        elif fault == "unavailable":
            raise ProviderUnavailableError("The tax service is down.")
        elif fault == "gate":
            # Says that it has arrived, and waits for the test to let it through.
            gates = Path(os.environ["GATES"])
            (gates / f"arrived-{os.getpid()}").touch()
            while not (gates / "open").exists():
                time.sleep(0.02)
        figures = super().price(order, rates)
        return figures | {"total": 2**64} if fault == "unstorable" else figures


class RemoteFaulty(Faulty):
    remote = True
