"""The ways in which a request can reach the judge, so that one test can try each."""

import pytest

from harness import assert_refused


class Way:
    """`name` is "plain" (absolute form), "tls" or "cleartext" (each inside a CONNECT)."""

    def __init__(self, name):
        self.name = name

    def origin(self, origins, name="api.test", **options):
        return (origins.https if self.name == "tls" else origins.http)(name, **options)

    def send(self, task, origin, method="GET", path="/", host=None):
        """One request for `origin`, with its name spelled as `host` if that is given.

        Returns the first refusal, or else the response.
        """
        authority = f"{utf8(host)}:{origin.port}" if host is not None else origin.authority
        with task.client() as client:
            if self.name == "plain":
                return client.request(method, f"http://{authority}{path}")
            if (response := client.connect(authority)).status != 200:
                return response
            if self.name == "tls":
                client.start_tls(origin.name)
            return client.request(method, path)

    def assert_passes(self, task, origin, method="GET", path="/", host=None):
        """The origin gets the method and target as they were sent. Returns that request."""
        before = len(origin.requests)
        response = self.send(task, origin, method, path, host)
        assert response.status == 200, (method, path, host, response)
        [request] = origin.requests[before:]
        assert (request.method, request.target) == (method, path)
        return request

    def assert_refuses(self, reason, task, origin, method="GET", path="/", host=None, **fields):
        """The origin gets no further byte, and the record has `fields`. Returns the detail."""
        before = origin.received
        response = self.send(task, origin, method, path, host)
        assert origin.received == before, (method, path, host)
        assert_refused(response, reason, task, **fields)
        return response.json()["detail"]


def utf8(text):
    """The harness sends each character as one byte."""
    return text.encode().decode("latin-1")


def echo(peer):
    """A script for the far end of a tunnel."""
    while data := peer.read():
        peer.send(data)


def connected(task, origin):
    """A client whose CONNECT to `origin` has been accepted, and which has sent nothing since."""
    client = task.client()
    assert client.connect(origin.authority).status == 200
    return client


every_way = pytest.mark.parametrize("way", [Way("plain"), Way("tls"), Way("cleartext")],
                                    ids=lambda way: way.name)
