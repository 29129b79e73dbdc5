"""curl's other ways in, and what it shows of a refusal."""

import json

import pytest

from harness import API_KEY, assert_fields
from nginx_server import ALLOWED, REFUSED

CURL = ["curl", "--silent", "--show-error"]
WITH_VERSION = ["--write-out", " over %{http_version}"]
NOBODY_THERE = "127.0.0.9"


def start(nginx, sandbox, http2=None, **conditions):
    (nginx.site / "models").write_text("small, large")
    nginx.start(authorization=f"Bearer {API_KEY}", http2=http2)
    sandbox.start(inject="bearer", **conditions)


def through(socks, sandbox, nginx):
    """curl, told to use that kind of SOCKS. With socks5, it takes every name for NOBODY_THERE."""
    proxy = sandbox.run("printenv", "ALL_PROXY").stdout.strip().replace("http", socks, 1)
    answers = [["--resolve", f"*:{port}:{NOBODY_THERE}"] for port in nginx.ports.values()]
    return [*CURL, "--proxy", proxy, *sum(answers, [])]


@pytest.mark.parametrize("scheme", ["https", "http"])
@pytest.mark.parametrize("version", ["1.1", "2"])
@pytest.mark.parametrize("way", ["connect", "socks5h", "socks5"])
def test_a_request_in_a_tunnel_gets_the_key(way, version, scheme, nginx, sandbox):
    start(nginx, sandbox, http2=scheme if version == "2" else None)
    curl = [*CURL, "--proxytunnel"] if way == "connect" else through(way, sandbox, nginx)
    option = "--http2-prior-knowledge" if (version, scheme) == ("2", "http") else f"--http{version}"

    done = sandbox.run(*curl, option, *WITH_VERSION, nginx.url("/models", scheme=scheme))

    assert done.stdout == f"small, large over {version}"
    [seen] = sandbox.assert_key_was_used(f"Bearer {API_KEY}")
    assert seen["protocol"].startswith(f"HTTP/{version}")
    [record] = sandbox.records()
    assert_fields(record, kind="request", scheme=scheme, path="/models", address="127.0.0.1",
                  http=version, via=None if way == "connect" else "socks5")


def test_an_offer_to_upgrade_to_http2_is_passed_over(nginx, sandbox):
    start(nginx, sandbox)

    done = sandbox.run(*CURL, "--http2", *WITH_VERSION, nginx.url("/models", scheme="http"))

    assert done.stdout == "small, large over 1.1"
    sandbox.assert_key_was_used(f"Bearer {API_KEY}")


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_a_refused_request_is_explained_and_the_connection_goes_on(version, nginx, sandbox):
    start(nginx, sandbox, http2="https", paths=["/models"])

    done = sandbox.run(*CURL, f"--http{version}", "--write-out", "%{http_code}/%{http_version} ",
                       nginx.url("/files"), "-o", "problem", nginx.url("/models"), "-o", "models")

    assert done.stdout == f"403/{version} 200/{version} "
    problem = json.loads((sandbox.home / "problem").read_text())
    assert problem["reason"] == "not_allowed"
    [refused] = sandbox.records(id=problem["id"], host=ALLOWED, path="/files", outcome="denied")
    [allowed] = sandbox.records(path="/models", outcome="ok")
    assert refused["client"] == allowed["client"]
    assert [request["target"] for request in nginx.all_requests()] == ["/models"]


@pytest.mark.parametrize("socks, scheme, saying", [
    ("socks5h", "https", f"Can't complete SOCKS5 connection to {REFUSED}. (2)"),
    ("socks5", "https", "The requested URL returned error: 403"),
    ("socks5", "http", "The requested URL returned error: 403"),
])
def test_another_host_is_refused_over_socks(socks, scheme, saying, nginx, sandbox):
    start(nginx, sandbox)

    done = sandbox.run(*through(socks, sandbox, nginx), "--fail",
                       nginx.url("/models", REFUSED, scheme), status=None)

    assert done.returncode != 0 and saying in done.stderr
    [record] = sandbox.records()
    assert_fields(record, host=REFUSED, outcome="denied", reason="not_allowed")
    assert nginx.all_requests() == []


def test_another_host_is_refused(nginx, sandbox):
    start(nginx, sandbox)

    sandbox.assert_is_refused(*CURL, nginx.url("/models", REFUSED),
                              saying="CONNECT tunnel failed, response 403")
