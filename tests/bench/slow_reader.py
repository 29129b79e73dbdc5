#!/usr/bin/python3
"""Prints how much memory build/tollhouse adds while 1 GiB goes to a client that reads slowly."""

import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import REPOSITORY, Authority, DnsServer, Gateway, Origins  # noqa: E402

SIZE = 1 << 30
PIECE = bytes(1 << 20)
READ_RATE = 50e6  # bytes a second; the origin could send several times as much
PAUSE = 2  # seconds for which the reader stops altogether, after its first piece


def resident_kib(gateway):
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1])


def send_download(peer, request):
    size = SIZE if request.target == "/large" else 0
    peer.respond(200, {"Content-Length": size}, None)
    for _ in range(size // len(PIECE)):
        peer.send(PIECE)


def measure(gateway, origin, pki, protocol):
    """Returns the resident anonymous KiB after one small request, and the most seen after it."""
    client = gateway.allow(origin.rule(protocol=protocol), workers=1).client()
    client.connect(origin.authority)
    client.start_tls(origin.name, client.tls_context(pki.cert_file if protocol == "tls" else None))
    client.get("/small")
    before = most = resident_kib(gateway)

    client.send(client.format("GET", "/large"))
    start, received = time.monotonic() + PAUSE, 0
    for piece in client.body_pieces(client.read_head()):
        received += len(piece)
        time.sleep(max(0, start + received / READ_RATE - time.monotonic()))
        most = max(most, resident_kib(gateway))
    assert received == SIZE
    return before, most


def main():
    for protocol, name in (("http", "opened"), ("tls", "tunnel")):
        with tempfile.TemporaryDirectory() as directory:
            pki, dns = Authority(directory), DnsServer()
            origins = Origins(pki, dns)
            gateway = Gateway(REPOSITORY / "build/tollhouse", Path(directory), pki, dns)
            try:
                origin = origins.https("files.test", send_download)
                before, most = measure(gateway, origin, pki, protocol)
            finally:
                gateway.kill()
                origins.stop()
                dns.stop()
        print(f"{name}: {before} KiB before, {most} KiB at most, {most - before} KiB added")


if __name__ == "__main__":
    main()
