"""git, against git http-backend behind nginx."""

import os
import shutil
import subprocess

import pytest

from harness import API_KEY, clean_environment, run, wait_until
from harness.client import basic
from nginx_server import REFUSED
from sandbox import ISOLATION

USER = "x-access-token"
COMMIT = ["-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "-m", "Change"]
OVER_POST_BUFFER = 3 << 20  # by default, git sends a push of this size in chunks
LARGE_PUSH = 100 << 20
# With libcurl 7.88, an HTTP/2 push of unknown length sometimes hangs, with or without a gateway.
SETTINGS = {"HTTP/1.1": ["http.version", "HTTP/1.1"], "HTTP/2": ["http.postBuffer", "128M"]}


class Forge:
    """One bare repository, app.git, and an origin's handler that serves it through CGI."""

    def __init__(self, root):
        self.root = root
        self._env = clean_environment(root, **ISOLATION)
        self.git("init", "--initial-branch=main", "seed")
        (root / "seed/README").write_text("hello")
        self.git("-C", "seed", "add", ".")
        self.git("-C", "seed", *COMMIT)
        self.git("clone", "--bare", "--config=core.compression=0", "seed", "app.git")

    def git(self, *arguments):
        return run(["git", *arguments], self._env, cwd=self.root).stdout

    def serve(self, peer, request):
        path, _, query = request.target.partition("?")
        env = {**self._env, "GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1",
               "REMOTE_USER": USER, "REQUEST_METHOD": request.method, "PATH_INFO": path,
               "QUERY_STRING": query, "CONTENT_TYPE": request.get("Content-Type") or "",
               **{"HTTP_" + name.upper().replace("-", "_"): text for name, text in request.fields}}
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env=env)
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        peer.respond(int(fields.pop("Status", "200").split()[0]), fields, body)


@pytest.fixture(params=SETTINGS)
def version(request):
    """What both git and nginx are to speak."""
    return request.param


@pytest.fixture(autouse=True)
def forge(version, tmp_path_factory, origins, nginx, sandbox):
    forge = Forge(tmp_path_factory.mktemp("forge"))
    backend = origins.http("backend.test", forge.serve)
    nginx.start(f"location / {{ proxy_pass http://127.0.0.1:{backend.port}; }}",
                authorization=basic(USER, API_KEY), http2="https" if version == "HTTP/2" else None)
    sandbox.start(inject=f"basic:{USER}")
    sandbox.run("git", "config", "--global", *SETTINGS[version])
    yield forge
    # pytest keeps its directories, and these can be too big to keep.
    for repository in forge.root / "app.git", sandbox.home / "app":
        shutil.rmtree(repository, ignore_errors=True)


def push_noise(size, forge, sandbox):
    """Commits that many bytes in the clone, and pushes them."""
    git = ["git", "-C", "app", "-c", "core.compression=0"]
    (sandbox.home / "app/data").write_bytes(os.urandom(size))
    sandbox.run(*git, "add", ".")
    sandbox.run(*git, *COMMIT)
    sandbox.run(*git, "push")
    pushed = sandbox.run(*git, "rev-parse", "HEAD").stdout
    assert forge.git("-C", "app.git", "rev-parse", "main") == pushed


@pytest.mark.parametrize("slot", ["empty", "placeholder"])
def test_clone_and_push(slot, forge, nginx, sandbox):
    if slot == "placeholder":
        field = f"Authorization: {basic(USER, sandbox.placeholder)}"
        sandbox.run("git", "config", "--global", "http.extraHeader", field)

    sandbox.run("git", "clone", nginx.url("/app.git"))
    assert (sandbox.home / "app/README").read_text() == "hello"
    push_noise(OVER_POST_BUFFER, forge, sandbox)

    sandbox.assert_key_was_used(basic(USER, API_KEY))


def test_a_large_push_arrives_whole(version, forge, nginx, sandbox):
    sandbox.run("git", "clone", nginx.url("/app.git"))

    push_noise(LARGE_PUSH, forge, sandbox)

    seen = sandbox.assert_key_was_used(basic(USER, API_KEY))
    assert all(request["protocol"].startswith(version) for request in seen)
    wait_until(lambda: any(record["bytes_up"] > LARGE_PUSH for record in sandbox.records(
        path="/app.git/git-receive-pack", status=200, http=version.removeprefix("HTTP/"))),
        "the push to be on record")


def test_a_login_after_407_uses_the_same_connection(gateway, nginx, sandbox):
    listing = sandbox.run("env", "GIT_HTTP_PROXY_AUTHMETHOD=anyauth",  # git's default
                          "git", "ls-remote", nginx.url("/app.git"))

    assert "refs/heads/main" in listing.stdout
    challenge = gateway.record(status=407, reason="no_task", method="CONNECT", task=None)
    [first] = sandbox.records(path="/app.git/info/refs", status=200)
    assert first["client"] == challenge["client"]


def test_another_host_is_refused(nginx, sandbox):
    sandbox.assert_is_refused("git", "clone", nginx.url("/app.git", REFUSED),
                              saying="CONNECT tunnel failed, response 403")
