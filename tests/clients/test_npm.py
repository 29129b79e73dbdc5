"""npm, against a private registry."""

import base64
import hashlib
import io
import json
import tarfile

import pytest

from harness import API_KEY
from nginx_server import REFUSED
from sandbox import current, installed

MANIFEST = {"name": "@acme/greeting", "version": "1.0.0"}
CONTENTS = {"package.json": json.dumps(MANIFEST), "index.js": "module.exports = 'hello';\n"}


def tarball():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in CONTENTS.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture(autouse=True)
def registry(nginx, sandbox):
    packed = tarball()
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode()
    release = {**MANIFEST, "dist": {"tarball": nginx.url("/greeting.tgz"), "integrity": integrity}}
    (nginx.site / "greeting.tgz").write_bytes(packed)
    (nginx.site / "@acme").mkdir()
    (nginx.site / "@acme/greeting").write_text(json.dumps({
        "name": MANIFEST["name"], "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": release}}))
    nginx.start("default_type application/json;", authorization=f"Bearer {API_KEY}")
    sandbox.start(inject="bearer")
    (sandbox.home / "package.json").write_text("{}")
    (sandbox.home / ".npmrc").write_text(
        nginx.url().removeprefix("https:") + ":_authToken=${API_KEY}\n")


@pytest.fixture(params=[installed, current], ids=["installed", "current"])
def install(request):
    """The command, all but its registry."""
    return [request.param("node"), request.param("npm"), "install", "@acme/greeting",
            "--globalconfig=/dev/null", "--no-audit", "--no-update-notifier", "--fetch-retries=0",
            "--registry"]


def test_a_scoped_package_is_installed(install, nginx, sandbox):
    sandbox.run(*install, nginx.url())

    module = sandbox.home / "node_modules/@acme/greeting/index.js"
    assert module.read_text() == CONTENTS["index.js"]
    nginx.requests(2)
    seen = sandbox.assert_key_was_used(f"Bearer {API_KEY}")
    assert {request["target"] for request in seen} == {"/@acme%2fgreeting", "/greeting.tgz"}


def test_another_registry_is_refused(install, nginx, sandbox):
    sandbox.assert_is_refused(*install, nginx.url("/", REFUSED),
                              saying="403 Forbidden (tollhouse: not_allowed")
