"""Each pairing of the client's and the upstream's HTTP version, so that one test can try all."""

import pytest

from harness import Aborted, Code, H2Client, chunk, format_response, reply
from harness.messages import format_message, has_field, pairs

NEXT = "/next"


class H1Stream:
    """One exchange on a Client or a Peer, written in the same way as an HTTP/2 Stream."""

    def __init__(self, wire, method=None):
        self.wire, self._method, self._chunked = wire, method, False

    def __getattr__(self, name):
        return getattr(self.wire, name)

    def with_framing(self, fields):
        self._chunked = not has_field(pairs(fields), "content-length")
        return pairs(fields) + [("Transfer-Encoding", "chunked")] * self._chunked

    def send_head(self, status=200, fields=()):
        self.wire.send(format_response(status, self.with_framing(fields) if status >= 200
                                       else fields))

    def send_data(self, data):
        self.wire.send(chunk(data) if self._chunked and data else data)

    def send_until_blocked(self, most=1 << 30):
        piece = bytes(65536)
        return self.wire.send_until_blocked(chunk(piece) if self._chunked else piece, most)

    def end(self, trailers=()):
        if self._chunked:
            self.wire.send(format_message("0", trailers, None))

    def reset(self, code=Code.CANCEL):
        self.wire.reset()

    def read_response(self):
        return self.wire.read_response(self._method)


class Route:
    """An `origin`, a `task` that may reach it, and a `client` that is ready for a request."""

    def __init__(self, pairing, origin, task):
        self.pairing, self.origin, self.task = pairing, origin, task
        self._requests = 0
        self.reconnect()

    def reconnect(self):
        connect = self.task.open_h2 if self.pairing.h2_client else self.task.open
        self.client = connect(self.origin)

    def request(self, method="GET", path="/", fields=(), body=None):
        self._requests += 1
        return self.client.request(method, path, fields, body)

    def ask(self, method="GET", path="/", fields=(), body=None):
        """Sends a whole request, and returns the stream."""
        self._requests += 1
        if isinstance(self.client, H2Client):
            return self.client.ask(method, path, fields, body)
        self.client.send(self.client.format(method, path, fields, body))
        return H1Stream(self.client, method)

    def begin(self, method="POST", path="/", fields=()):
        """Sends the head of a request that has a body, and returns the stream."""
        self._requests += 1
        if isinstance(self.client, H2Client):
            return self.client.begin(method, path, fields)
        stream = H1Stream(self.client, method)
        self.client.send(self.client.format(method, path, stream.with_framing(fields)))
        return stream

    def finish(self, h1_reconnects=False):
        """The connection serves one more request, and each request has exactly one record.

        What costs an HTTP/1 client its connection must cost an HTTP/2 client only the stream.
        """
        if h1_reconnects and not self.pairing.h2_client:
            self.reconnect()
        assert self.request("GET", NEXT).body == b"next"
        self.task.records(self._requests)
        records = self.task.gateway.final_records()
        assert [record["kind"] for record in records] == ["request"] * self._requests, records


class Pairing:
    """`name` is the client's protocol, a dash, and the upstream's. All but h2c are over TLS."""

    def __init__(self, name):
        self.name = name
        client, self._upstream = name.split("-")
        self.h2_client, self.h2_upstream = client != "h1", self._upstream != "h1"

    def start(self, gateway, origins, handler=None, script=None, rule=None, **config):
        """`handler(stream, request)` gets whole requests, and `script` the same with only a head.

        `rule` holds further fields of the rule that allows the origin.
        """
        def serve(stream, request):
            if request.target == NEXT:
                stream.respond(body=b"next")
            elif script:
                script(stream, request)
            else:
                (handler or reply())(stream, stream.read_body(request))

        def serve_h1(peer):
            while peer.socket.fileno() >= 0 and (request := peer.read_head()):
                serve(H1Stream(peer), request)

        if self.h2_upstream:
            origin = getattr(origins, self._upstream)(
                script=lambda stream: serve(stream, stream.read_head()))
        else:
            origin = origins.https(script=serve_h1)
        return Route(self, origin, gateway.allow(origin.rule(**(rule or {})), **config))


def pairings(*names):
    return pytest.mark.parametrize("pairing", [Pairing(name) for name in names], ids=names)


def ordinary_fields(message):
    """The fields with their names in lower case, less those that each version has its own of."""
    return [(name.lower(), value) for name, value in message.fields
            if name.lower() not in ("host", "content-length", "transfer-encoding")]


def lower_trailers(message):
    return [(name.lower(), value) for name, value in message.trailers]


def take(pieces, count):
    """The next `count` bytes of a body, however they were cut on the way."""
    data = b""
    while len(data) < count:
        data += next(pieces)
    return data


def abort_of(read, *arguments):
    """The Aborted that `read` raises."""
    with pytest.raises(Aborted) as abort:
        read(*arguments)
    return abort.value


every_pairing = pairings("h1-h1", "h1-h2", "h2-h1", "h2-h2")
every_h2_pairing = pairings("h1-h2", "h2-h1", "h2-h2")
every_h2_client = pairings("h2-h1", "h2-h2")
every_h2_upstream = pairings("h1-h2", "h2-h2")
