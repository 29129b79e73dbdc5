"""A fixture that puts a test through each way in which HTTP can reach the gateway."""

import pytest


class Way:
    """Starts an origin and a gateway that allows it, and makes clients that reach it one way."""

    def __init__(self, name, gateway, origins):
        self.name, self.gateway, self._origins = name, gateway, origins
        self.origin = self.task = None

    def start(self, handler=None, script=None, **config):
        start = self._origins.https if self.name == "tls" else self._origins.http
        self.origin = start("api.test", handler, script=script)
        self.task = self.gateway.allow(self.origin.rule(), **config)
        return self.client()

    def client(self):
        return self.task.client() if self.name == "absolute" else self.task.open(self.origin)

    def target(self, path="/"):
        return self.origin.url(path) if self.name == "absolute" else path


@pytest.fixture(params=["absolute", "tls", "cleartext-connect"])
def way(request, gateway, origins):
    return Way(request.param, gateway, origins)


@pytest.fixture(params=["absolute", "tls"])
def main_way(request, gateway, origins):
    """Fewer ways, for a test that has many cases of its own."""
    return Way(request.param, gateway, origins)
