"""Asking the gateway's DNS responder, from a loopback address that stands for a sandbox."""

import contextlib
import re
import socket

import pytest
from dnslib import QTYPE, RCODE, DNSHeader, DNSLabel, DNSQuestion, DNSRecord

from harness import PATIENCE
from harness.gateway import POLICY

SOURCE, OTHER_SOURCE, STRANGER = "127.0.0.7", "127.0.0.8", "127.0.0.9"


def configuration(*rules, listen=None, **config):
    listen = {"proxy": "127.0.0.1:0", "dns": "127.0.0.1:0", **(listen or {})}
    return {**config, "listen": listen, "policies": {POLICY: {"allow": rules or ["api.test"]}}}


def start(gateway, *rules, **config):
    """Starts the gateway with a responder, and returns the task of SOURCE."""
    return gateway.start(configuration(*rules, **config)).create_task("--source", SOURCE)


def query(name, kind="A"):
    """`name` is text, or a list of labels as bytes. `kind` is a mnemonic or a number."""
    number = getattr(QTYPE, kind) if isinstance(kind, str) else kind
    return DNSRecord(DNSHeader(rd=1), q=DNSQuestion(DNSLabel(name), number))


def code(reply):
    return RCODE[reply.header.rcode]


def framed(message):
    return len(message).to_bytes(2, "big") + message


class Asker:
    """One socket, for "udp" or "tcp". It is connected, so only `to` can reply."""

    def __init__(self, gateway, protocol="udp", source=SOURCE, to="127.0.0.1"):
        port = int(re.findall(r"^tollhouse: dns on .*:([0-9]+)$", gateway.log, re.MULTILINE)[-1])
        made = socket.socket(socket.AF_INET6 if ":" in to else socket.AF_INET,
                             socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM)
        made.settimeout(PATIENCE)
        made.bind((source, 0))
        made.connect((to, port))
        self.protocol, self.socket = protocol, made

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def put(self, message):
        self.socket.sendall(message if self.protocol == "udp" else framed(message))

    def take(self):
        """The next reply's bytes."""
        if self.protocol == "udp":
            return self.socket.recv(65536)
        return self._read(int.from_bytes(self._read(2), "big"))

    def _read(self, count):
        data = b""
        while len(data) < count:
            piece = self.socket.recv(count - len(data))
            assert piece, "the connection was closed"
            data += piece
        return data

    def at_end(self):
        return self.socket.recv(1) == b""

    def exchange(self, message):
        self.put(message)
        reply = DNSRecord.parse(self.take())
        assert reply.header.id == int.from_bytes(message[:2], "big") and reply.header.qr
        return reply

    def ask(self, name, kind="A"):
        return self.exchange(query(name, kind).pack())

    def look_up(self, name, kind="A"):
        """The data of the one record that the answer must have, as text."""
        reply = self.ask(name, kind)
        assert (code(reply), len(reply.rr)) == ("NOERROR", 1), reply
        return str(reply.a.rdata)

    def has_nothing_waiting(self):
        self.socket.setblocking(False)
        try:
            self.socket.recv(1, socket.MSG_PEEK)
            return False
        except BlockingIOError:
            return True
        finally:
            self.socket.settimeout(PATIENCE)


@pytest.fixture(name="connect")
def connect_fixture(gateway, dns):
    """Makes Askers, and checks in the end that no question of theirs was passed on."""
    with contextlib.ExitStack() as opened:
        yield lambda *arguments, **options: opened.enter_context(
            Asker(gateway, *arguments, **options))
    assert dns.questions == []
