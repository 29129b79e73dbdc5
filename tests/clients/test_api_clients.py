"""Each language's usual HTTP client calls an API with its placeholder."""

from pathlib import Path

import pytest

from harness import API_KEY, clean_environment, run
from nginx_server import REFUSED
from sandbox import current, installed

PROGRAMS = Path(__file__).parent / "programs"
PYTHON = "/usr/bin/python3"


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

pytestmark = pytest.mark.parametrize("scheme", ["https", "http"])


@pytest.fixture(scope="module", params=CLIENTS)
def client(request, tmp_path_factory):
    return CLIENTS[request.param](tmp_path_factory.mktemp("client"))


@pytest.fixture(autouse=True)
def api(nginx, sandbox):
    (nginx.site / "models").write_text("small, large")
    nginx.start(authorization=f"Bearer {API_KEY}")
    sandbox.start(inject="bearer")


def test_the_api_receives_the_real_key(client, scheme, nginx, sandbox):
    done = sandbox.run(*client, nginx.url("/models", scheme=scheme))

    assert done.stdout == "small, large"
    assert len(sandbox.assert_key_was_used(f"Bearer {API_KEY}")) == 1
    assert len(sandbox.records(method="GET", scheme=scheme, path="/models", status=200)) == 1


def test_another_host_is_refused(client, scheme, nginx, sandbox):
    sandbox.assert_is_refused(*client, nginx.url("/models", REFUSED, scheme))
