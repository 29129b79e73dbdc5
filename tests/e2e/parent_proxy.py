"""A scripted parent proxy, which leads only to the origins that it is given."""

import contextlib
import socket
import threading

from harness import PATIENCE, Aborted, Wire
from harness.client import basic

NAME = "parent.test"
USER = "gateway"
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


def pump(source, sink):
    try:
        while data := source.read():
            sink.send(data)
        sink.half_close()
    except (Aborted, OSError):
        with contextlib.suppress(OSError):
            sink.socket.shutdown(socket.SHUT_RDWR)


class Parent:
    """Tunnels to its origins by name or by address, and answers 503 for any other target.

    It answers a plain request itself. `script` replaces all that. `server` is its Origin.
    """

    def __init__(self, origins, *behind, tls=False, script=None, **options):
        start = origins.https if tls else origins.http
        self.routes = {target: (origin.address, origin.port) for origin in behind
                       for target in (origin.authority, f"{origin.address}:{origin.port}")}
        self.server = start(NAME, script=script or self._serve, **options)
        self.url = self.server.url("")
        self.login = None

    def require_login(self, password):
        """Returns USER:PASSWORD."""
        self.login = basic(USER, password)
        return f"{USER}:{password}"

    def upstream(self, **keys):
        """The `upstream` of a configuration that uses it."""
        return {"proxy": {"url": self.url, **keys} if keys else self.url}

    @property
    def asked(self):
        return [f"{request.method} {request.target}" for request in self.server.requests]

    def _serve(self, peer):
        while request := peer.read_request():
            if request.get("Proxy-Authorization") != self.login:
                peer.respond(407, {"Proxy-Authenticate": "Basic"})
            elif request.method != "CONNECT":
                peer.respond(body=b"by way of the parent")
            elif request.target not in self.routes:
                peer.respond(503)
            else:
                return self._tunnel(peer, self.routes[request.target])

    @staticmethod
    def _tunnel(peer, address):
        with Wire(socket.create_connection(address, PATIENCE)) as far:
            far.socket.settimeout(None)
            peer.send(ESTABLISHED)
            back = threading.Thread(target=pump, args=[far, peer], daemon=True)
            back.start()
            pump(peer, far)
            back.join()
