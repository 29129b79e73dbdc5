"""An HTTP/2 client that stands where the sandbox does."""

import contextlib
import threading

from . import h2_frames as frames
from .h2_connection import Connection
from .h2_stream import Reset, Stream
from .messages import has_field


class H2Client(Connection):
    """Speaks over a Client whose CONNECT has been accepted. Task.open_h2() makes them.

    It is silent until start(). A test may instead send a greeting of its own, and then listen().
    """

    def __init__(self, client, settings=None):
        super().__init__(client, settings)
        self._next_id = 1

    @classmethod
    def over(cls, client, origin, settings=None, hold_last_flight=False):
        """Sends CONNECT and, if the origin has TLS, agrees on HTTP/2 in the handshake."""
        response = client.connect(origin.authority)
        assert response.status == 200, response
        if origin.tls_context:
            context = client.tls_context()
            context.set_alpn_protocols(["h2", "http/1.1"])
            client.start_tls(origin.name, context, hold_last_flight)
            assert client.tls.selected_alpn_protocol() == "h2"
        return cls(client, settings)

    @property
    def greeting(self):
        return frames.PREFACE + frames.settings(self.settings)

    def start(self):
        """Exchanges settings with the gateway."""
        self.send(self.greeting)
        self.listen()
        self.wait(lambda: self.settings_acknowledged or self.ending, "the gateway's settings")
        assert self.settings_acknowledged, self.ending
        return self

    def listen(self):
        threading.Thread(target=self.read_frames, daemon=True).start()

    def head(self, method="GET", path="/", fields=()):
        """A request's fields. One in `fields` that begins with a colon replaces the usual."""
        fields = frames.lowered(fields)
        pseudo = {":method": method, ":scheme": "https" if self.wire.tls else "http",
                  ":authority": self.wire.authority, ":path": path}
        pseudo.update(one for one in fields if one[0].startswith(":"))
        return [*((name, value) for name, value in pseudo.items() if value is not None),
                *(one for one in fields if not one[0].startswith(":"))]

    def new_stream(self, method=None):
        """The next Stream, on which nothing has been sent."""
        with self.changed:
            stream = self.streams[self._next_id] = Stream(self, self._next_id, method)
            stream.error = self.ending
            self._next_id += 2
        return stream

    def begin(self, method="GET", path="/", fields=(), end=False):
        """Sends a request's head, and returns its Stream."""
        with self._writing:
            stream = self.new_stream(method)
            stream.send_fields(self.head(method, path, fields), end)
        return stream

    def ask(self, method="GET", path="/", fields=(), body=None):
        """Sends a whole request, and returns its Stream. A body gets content-length."""
        fields = frames.lowered(fields)
        if body is not None and not has_field(fields, "content-length"):
            fields.append(("content-length", len(body)))
        stream = self.begin(method, path, fields, end=not body)
        if body:
            with contextlib.suppress(Reset):  # an early response may say that the rest is unwanted
                stream.send_data(body, end=True)
        return stream

    def request(self, method, path="/", fields=(), body=None):
        return self.ask(method, path, fields, body).read_response()

    def get(self, path="/", fields=()):
        return self.request("GET", path, fields)
