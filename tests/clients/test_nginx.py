"""What a real server sends reaches curl as it would without the gateway."""

import hashlib
import os
import time

import pytest

from harness import assert_fields
from nginx_server import ALLOWED

MIB = 1 << 20
PAGE = "".join(f"line {number}\n" for number in range(20000))
CURL = ["curl", "--silent", "--show-error"]
HOP_BY_HOP_OR_CHANGING = ("connection:", "date:")

both_schemes = pytest.mark.parametrize("scheme", ["https", "http"])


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


def fetch_twice(sandbox, url, *options):
    """The lasting lines of both heads, and both bodies. The second shows the first's framing."""
    heads = sandbox.run(*CURL, "--suppress-connect-headers", "--dump-header", "-", *options,
                        url, "-o", "first", url, "-o", "second").stdout
    bodies = []
    for path in sandbox.home / "first", sandbox.home / "second":
        bodies.append(path.read_bytes() if path.exists() and "--head" not in options else b"")
        path.unlink(missing_ok=True)
    lines = [line for line in heads.splitlines()
             if not line.lower().startswith(HOP_BY_HOP_OR_CHANGING)]
    framing = [line for line in lines if line.lower().startswith(("content-length", "transfer-"))]
    return [line for line in lines if line not in framing], framing, bodies


@both_schemes
@pytest.mark.parametrize("options, expected", [
    ([], f"Content-Length: {len(PAGE)}"),
    (["--head"], f"Content-Length: {len(PAGE)}"),
    (["--header", "If-None-Match: *"], "HTTP/1.1 304 Not Modified"),
    (["--range", "100-199"], f"Content-Range: bytes 100-199/{len(PAGE)}"),
    (["--header", "Accept-Encoding: gzip"], "Content-Encoding: gzip"),
    (["--request", "DELETE"], "HTTP/1.1 405 Not Allowed"),
], ids=["whole", "head", "not-modified", "range", "gzip", "error"])
def test_a_response_is_untouched(options, expected, scheme, nginx, sandbox, pki):
    (nginx.site / "page.txt").write_text(PAGE)
    nginx.start("gzip on; gzip_types text/plain;")
    sandbox.start()
    url = nginx.url("/page.txt", scheme=scheme)
    directly = ["--noproxy", "*", "--connect-to", "::127.0.0.1:", "--cacert", pki.cert_file]

    lines, framing, bodies = fetch_twice(sandbox, url, *options)

    assert (lines + framing).count(expected) == 2
    assert (lines, framing, bodies) == fetch_twice(sandbox, url, *options, *directly)
    first, second = sandbox.records(2, host=ALLOWED, outcome="ok", bytes_down=len(bodies[0]))
    assert first["client"] == second["client"]


@both_schemes
def test_connections_are_kept_on_both_sides(scheme, nginx, sandbox):
    nginx.start("return 200 ok;")
    sandbox.start()

    done = sandbox.run(*CURL, nginx.url("/[1-20]", scheme=scheme))

    assert done.stdout == "ok" * 20
    assert len({request["connection"] for request in nginx.requests(20)}) == 1
    assert len({record["client"] for record in sandbox.records(20, outcome="ok")}) == 1


def test_a_large_download_to_a_slow_reader_arrives_whole(nginx, sandbox, large_files):
    served, saved = large_files
    digest = write_noise(served, 200 * MIB)
    nginx.start()
    sandbox.start()

    sandbox.run(*CURL, "--limit-rate", "40M", "-o", saved, nginx.url("/large"))

    assert digest_of(saved) == digest
    [record] = sandbox.records()
    assert_fields(record, outcome="ok", status=200, bytes_down=200 * MIB)


def test_a_large_upload_to_a_slow_reader_arrives_whole(origins, nginx, sandbox, large_files):
    def answer_with_digest(peer):
        peer.received = None
        digest = hashlib.sha256()
        for piece in peer.body_pieces(peer.read_head()):
            digest.update(piece)
            time.sleep(len(piece) / (40 * MIB))  # the reader's slowness, not a wait
        peer.respond(body=digest.hexdigest().encode())

    _, sent = large_files
    digest = write_noise(sent, 100 * MIB)
    backend = origins.http("backend.test", script=answer_with_digest)
    nginx.start(f"location / {{ proxy_pass http://127.0.0.1:{backend.port}; }}")
    sandbox.start()

    done = sandbox.run(*CURL, "--upload-file", sent, nginx.url("/large"))

    assert done.stdout == digest
    [record] = sandbox.records()
    assert_fields(record, outcome="ok", status=200, bytes_up=100 * MIB)
