"""Each language's usual HTTP client calls an API with its placeholder."""

import pytest

from harness import API_KEY, clean_environment, run
from nginx_server import REFUSED
from sandbox import PROGRAMS, PYTHON, current, installed


def compile_go(directory):
    env = clean_environment(directory, GOPROXY="off")
    run([installed("go"), "build", "-o", directory / "client", PROGRAMS / "with_net_http.go"], env)
    return [directory / "client"]


# Each gives, from a scratch directory, a command that takes a URL and prints the body.
CLIENTS = {
    "curl": lambda _: ["sh", "-c", 'exec curl -sSf -H "Authorization: Bearer $API_KEY" "$0"'],
    "urllib": lambda _: [PYTHON, PROGRAMS / "with_urllib.py"],
    "urllib-3.13": lambda _: [current("python3.13"), PROGRAMS / "with_urllib.py"],
    "requests": lambda _: [PYTHON, PROGRAMS / "with_requests.py"],
    "httpx": lambda _: [PYTHON, PROGRAMS / "with_httpx.py"],
    "node-fetch": lambda _: [current("node"), PROGRAMS / "with_fetch.mjs"],
    "go": compile_go,
}

CHOOSE_HTTP2 = {"curl", "go", "node-fetch"}

# What each prints when its CONNECT is refused.
REFUSALS = {
    "curl": "The requested URL returned error: 403",
    "urllib": "Tunnel connection failed: 403 Forbidden (tollhouse: not_allowed",
    "urllib-3.13": "Tunnel connection failed: 403 Forbidden (tollhouse: not_allowed",
    "requests": "Tunnel connection failed: 403 Forbidden (tollhouse: not_allowed",
    "httpx": "ProxyError: 403 Forbidden (tollhouse: not_allowed",
    "node-fetch": "Proxy response (403) !== 200 when HTTP Tunneling",
    "go": "Forbidden (tollhouse: not_allowed",
}


@pytest.fixture(scope="module", params=CLIENTS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def client(name, tmp_path_factory):
    return CLIENTS[name](tmp_path_factory.mktemp("client"))


def start(nginx, sandbox, http2=None):
    (nginx.site / "models").write_text("small, large")
    nginx.start(authorization=f"Bearer {API_KEY}", http2=http2)
    sandbox.start(inject="bearer")


@pytest.mark.parametrize("scheme, protocol", [
    ("https", "HTTP/2.0"), ("https", "HTTP/1.1"), ("http", "HTTP/1.1")])
def test_the_api_receives_the_real_key(name, client, scheme, protocol, nginx, sandbox):
    start(nginx, sandbox, http2=scheme if protocol == "HTTP/2.0" else None)

    done = sandbox.run(*client, nginx.url("/models", scheme=scheme))

    assert done.stdout == "small, large"
    [seen] = sandbox.assert_key_was_used(f"Bearer {API_KEY}")
    assert seen["protocol"] == protocol
    [record] = sandbox.records(method="GET", scheme=scheme, path="/models", status=200)
    assert record["http"] == ("2" if scheme == "https" and name in CHOOSE_HTTP2 else "1.1")


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_another_host_is_refused(name, client, scheme, nginx, sandbox):
    start(nginx, sandbox)

    sandbox.assert_is_refused(*client, nginx.url("/models", REFUSED, scheme),
                              saying=REFUSALS[name] if scheme == "https" else "403")
