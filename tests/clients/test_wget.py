"""wget. Debian's is built with GnuTLS, which reads no variable that names a CA."""

import pytest

from harness import API_KEY, assert_fields
from nginx_server import REFUSED

WGET = ["sh", "-c", 'exec wget --no-config --ca-certificate="$SSL_CERT_FILE" "$@"', "wget"]


@pytest.fixture(autouse=True)
def site(nginx, sandbox):
    (nginx.site / "index.html").write_text('<a href="notes.txt">notes</a>')
    (nginx.site / "notes.txt").write_text("first, second")
    nginx.start(authorization=f"Bearer {API_KEY}", http2="https")
    sandbox.start(inject="bearer")


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_a_site_is_mirrored(scheme, nginx, sandbox):
    sandbox.run(*WGET, "--recursive", "--no-directories", nginx.url(scheme=scheme))

    assert (sandbox.home / "notes.txt").read_text() == "first, second"
    nginx.requests(3)
    seen = sandbox.assert_key_was_used(f"Bearer {API_KEY}")
    assert [(request["target"], request["status"]) for request in seen] == [
        ("/", 200), ("/robots.txt", 404), ("/notes.txt", 200)]


def test_a_download_is_resumed(nginx, sandbox):
    (sandbox.home / "notes.txt").write_text("FIRST, ")

    sandbox.run(*WGET, "--continue", nginx.url("/notes.txt"))

    assert (sandbox.home / "notes.txt").read_text() == "FIRST, second"
    [record] = sandbox.records()
    assert_fields(record, outcome="ok", status=206, bytes_down=len("second"))


@pytest.mark.parametrize("scheme, saying", [
    ("https", "Proxy tunneling failed: Forbidden (tollhouse: not_allowed"),
    ("http", "ERROR 403: Forbidden")])
def test_another_host_is_refused(scheme, saying, nginx, sandbox):
    sandbox.assert_is_refused(*WGET, nginx.url("/", REFUSED, scheme), saying=saying)
