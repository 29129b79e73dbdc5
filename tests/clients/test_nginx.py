"""What a real server sends reaches curl as it would without the gateway."""

import hashlib
import os
import threading
import time
from dataclasses import dataclass

import pytest

from harness import PATIENCE, assert_fields
from nginx_server import ALLOWED

MIB = 1 << 20
PARALLEL = 10
PAGE = "".join(f"line {number}\n" for number in range(20000))
CURL = ["curl", "--silent", "--show-error"]
HOP_BY_HOP_OR_CHANGING = ("connection:", "date:")


@dataclass
class Route:
    """A scheme, and the versions of HTTP that curl and nginx speak."""
    scheme: str
    client: str
    server: str

    def __str__(self):
        return f"{self.scheme}-{self.client}-to-{self.server}"

    @property
    def curl(self):
        return [*CURL, f"--http{self.client}"]

    def start(self, nginx, directives=""):
        nginx.start(directives, http2=self.scheme if self.server == "2" else None)


TLS_ROUTES = [Route("https", client, server) for client in ("1.1", "2") for server in ("1.1", "2")]
every_route = pytest.mark.parametrize("route", [*TLS_ROUTES, Route("http", "1.1", "1.1")], ids=str)
tls_routes = pytest.mark.parametrize("route", TLS_ROUTES, ids=str)


def digest_of(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_noise(path, size):
    with path.open("wb") as file:
        for _ in range(size // MIB):
            file.write(os.urandom(MIB))
    return digest_of(path)


@pytest.fixture
def large_files(nginx, sandbox):
    """A path on each side. pytest keeps its directories, and these are too big to keep."""
    paths = nginx.site / "large", sandbox.home / "large"
    yield paths
    for path in paths:
        path.unlink(missing_ok=True)


def fetch_twice(sandbox, curl, url, *options):
    """The lasting lines of both heads, and both bodies. The second shows the first's framing."""
    heads = sandbox.run(*curl, "--suppress-connect-headers", "--dump-header", "-", *options,
                        url, "-o", "first", url, "-o", "second").stdout
    bodies = []
    for path in sandbox.home / "first", sandbox.home / "second":
        bodies.append(path.read_bytes() if path.exists() and "--head" not in options else b"")
        path.unlink(missing_ok=True)
    lines = [line for line in heads.splitlines()
             if not line.lower().startswith(HOP_BY_HOP_OR_CHANGING)]
    framing = [line for line in lines if line.lower().startswith(("content-length", "transfer-"))]
    return [line for line in lines if line not in framing], framing, bodies


def in_any_version(lines):
    """Leaves out what HTTP/2 has no way to say: capitals in a name, chunks, a status's phrase."""
    def convert(line):
        name, colon, value = line.partition(":")
        return "status " + line.split()[1] if line.startswith("HTTP/") else (
            name.lower() + colon + value)

    return [convert(line) for line in lines if not line.lower().startswith("transfer-encoding")]


@every_route
@pytest.mark.parametrize("options, expected", [
    ([], f"content-length: {len(PAGE)}"),
    (["--head"], f"content-length: {len(PAGE)}"),
    (["--header", "If-None-Match: *"], "status 304"),
    (["--range", "100-199"], f"content-range: bytes 100-199/{len(PAGE)}"),
    (["--header", "Accept-Encoding: gzip"], "content-encoding: gzip"),
    (["--request", "DELETE"], "status 405"),
], ids=["whole", "head", "not-modified", "range", "gzip", "error"])
def test_a_response_is_untouched(options, expected, route, nginx, sandbox, pki):
    (nginx.site / "page.txt").write_text(PAGE)
    route.start(nginx, "gzip on; gzip_types text/plain;")
    sandbox.start()
    fetch = [route.curl, nginx.url("/page.txt", scheme=route.scheme), *options]
    directly = ["--noproxy", "*", "--connect-to", "::127.0.0.1:", "--cacert", pki.cert_file]

    lines, framing, bodies = fetch_twice(sandbox, *fetch)

    assert lines[0].startswith(f"HTTP/{route.client} ")
    assert all(seen["protocol"].startswith(f"HTTP/{route.server}") for seen in nginx.requests(2))
    assert in_any_version(lines + framing).count(expected) == 2
    direct_lines, direct_framing, direct_bodies = fetch_twice(sandbox, *fetch, *directly)
    comparable = list if route.client == route.server else in_any_version
    assert comparable(lines + framing) == comparable(direct_lines + direct_framing)
    assert bodies == direct_bodies
    first, second = sandbox.records(2, host=ALLOWED, outcome="ok", bytes_down=len(bodies[0]))
    assert first["client"] == second["client"]


@every_route
def test_connections_are_kept_on_both_sides(route, nginx, sandbox):
    route.start(nginx, "return 200 ok;")
    sandbox.start()

    done = sandbox.run(*route.curl, nginx.url("/[1-20]", scheme=route.scheme))

    assert done.stdout == "ok" * 20
    assert len({request["connection"] for request in nginx.requests(20)}) == 1
    assert len({record["client"] for record in sandbox.records(20, outcome="ok")}) == 1


def test_parallel_requests_share_one_connection_on_each_side(origins, nginx, sandbox):
    all_arrived = threading.Barrier(PARALLEL, timeout=PATIENCE)

    def answer_together(peer, request):
        all_arrived.wait()
        peer.respond(body=request.target.encode())

    backend = origins.http("backend.test", answer_together)
    nginx.start(f"location / {{ proxy_pass http://127.0.0.1:{backend.port}; }}", http2="https")
    sandbox.start()

    sandbox.run(*CURL, "--parallel", nginx.url(f"/[1-{PARALLEL}]"), "-o", "#1")

    for number in range(1, PARALLEL + 1):
        assert (sandbox.home / str(number)).read_text() == f"/{number}"
    assert len({request["connection"] for request in nginx.requests(PARALLEL)}) == 1
    assert len({record["client"] for record in sandbox.records(PARALLEL, outcome="ok")}) == 1


@tls_routes
def test_a_large_download_to_a_slow_reader_arrives_whole(route, nginx, sandbox, large_files):
    served, saved = large_files
    digest = write_noise(served, 200 * MIB)
    route.start(nginx)
    sandbox.start()

    sandbox.run(*route.curl, "--limit-rate", "100M", "-o", saved, nginx.url("/large"))

    assert digest_of(saved) == digest
    [record] = sandbox.records()
    assert_fields(record, outcome="ok", status=200, bytes_down=200 * MIB)


@tls_routes
def test_a_large_upload_to_a_slow_reader_arrives_whole(route, origins, nginx, sandbox, large_files):
    def answer_with_digest(peer):
        peer.received = None
        digest = hashlib.sha256()
        for piece in peer.body_pieces(peer.read_head()):
            digest.update(piece)
            time.sleep(len(piece) / (100 * MIB))  # the reader's slowness, not a wait
        peer.respond(body=digest.hexdigest().encode())

    _, sent = large_files
    digest = write_noise(sent, 100 * MIB)
    backend = origins.http("backend.test", script=answer_with_digest)
    route.start(nginx, f"location / {{ proxy_pass http://127.0.0.1:{backend.port}; }}")
    sandbox.start()

    done = sandbox.run(*route.curl, "--upload-file", sent, nginx.url("/large"))

    assert done.stdout == digest
    [record] = sandbox.records()
    assert_fields(record, outcome="ok", status=200, bytes_up=100 * MIB)
