"""skopeo, against a docker-registry that demands a password."""

import gzip
import hashlib
import json
import os
import re

import bcrypt
import pytest

from harness import API_KEY, assert_fields, wait_until
from nginx_server import ALLOWED, REFUSED
from sandbox import installed
from servers import find_server

USER = "robot"
LAYER_SIZE = 3 << 20
MEDIA_TYPE = "application/vnd.oci.image."


@pytest.fixture
def copy(sandbox):
    """The command. Its variables keep skopeo's cache and logins in the home, even for root."""
    return ["env", "_CONTAINERS_ROOTLESS_UID=1", f"XDG_RUNTIME_DIR={sandbox.home}",
            installed("skopeo"), "--insecure-policy", "copy"]


@pytest.fixture
def port(server, pki, sandbox):
    """Starts the registry and the task."""
    certificate = pki.issue(ALLOWED, REFUSED)
    password = bcrypt.hashpw(API_KEY.encode(), bcrypt.gensalt(rounds=4)).decode()
    (server.directory / "passwords").write_text(f"{USER}:{password}\n")
    (server.directory / "registry.yaml").write_text(json.dumps({
        "version": "0.1", "log": {"formatter": "json"},
        "storage": {"filesystem": {"rootdirectory": str(server.directory / "storage")}},
        "auth": {"htpasswd": {"realm": "test", "path": "passwords"}},
        "http": {"addr": "127.0.0.1:0", "tls": {"certificate": str(certificate.cert_file),
                                                "key": str(certificate.key_file)}}}))
    server.start(find_server("docker-registry", "/usr/bin/docker-registry"),
                 "serve", "registry.yaml")
    listening = wait_until(
        lambda: re.search(r"listening on 127\.0\.0\.1:(\d+)", str(server.events("msg"))),
        "the registry to listen")
    sandbox.start(inject=f"basic:{USER}", port=int(listening[1]))
    return int(listening[1])


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def write_image(directory):
    """An image of one layer, in the layout that skopeo calls dir."""
    def add_blob(kind, data):
        (directory / digest_of(data).removeprefix("sha256:")).write_bytes(data)
        return {"mediaType": MEDIA_TYPE + kind, "digest": digest_of(data), "size": len(data)}

    directory.mkdir()
    layer = os.urandom(LAYER_SIZE)
    config = {"architecture": "amd64", "os": "linux",
              "rootfs": {"type": "layers", "diff_ids": [digest_of(layer)]}}
    (directory / "version").write_text("Directory Transport Version: 1.1\n")
    (directory / "manifest.json").write_text(json.dumps({
        "schemaVersion": 2, "mediaType": MEDIA_TYPE + "manifest.v1+json",
        "config": add_blob("config.v1+json", json.dumps(config).encode()),
        "layers": [add_blob("layer.v1.tar+gzip", gzip.compress(layer, compresslevel=0))]}))


def digests_in(directory):
    return {path.name: digest_of(path.read_bytes()) for path in directory.iterdir()}


def test_an_image_is_pushed_and_pulled(copy, port, server, sandbox):
    write_image(sandbox.home / "built")
    image = f"docker://{ALLOWED}:{port}/acme/app:1"

    sandbox.run(*copy, "dir:built", image)
    sandbox.run(*copy, image, "dir:pulled")

    assert digests_in(sandbox.home / "pulled") == digests_in(sandbox.home / "built")
    assert {event["auth.user.name"] for event in server.events("auth.user.name")} == {USER}
    sandbox.records(method="PUT", path="/v2/acme/app/manifests/1", status=201)
    assert max(record["bytes_up"] for record in sandbox.records(2, method="PATCH")) > LAYER_SIZE
    for record in sandbox.records():
        assert_fields(record, host=ALLOWED, outcome="ok", secret="api")


def test_another_registry_is_refused(copy, port, server, sandbox):
    sandbox.run_refused(*copy, f"docker://{REFUSED}:{port}/acme/app:1", "dir:pulled",
                        saying="Forbidden (tollhouse: not_allowed")

    assert server.all_events("http.request.method") == []
