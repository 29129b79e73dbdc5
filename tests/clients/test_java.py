"""Java's HttpClient, set up by JAVA_TOOL_OPTIONS and certs/trust-java.sh."""

import os

import pytest

from harness import API_KEY, API_KEY_SOURCE, assert_fields, clean_environment, run
from images import helper
from nginx_server import ALLOWED, REFUSED
from sandbox import PROGRAMS, installed

VERSIONS = ["HTTP_2", "HTTP_1_1"]
LOG_IN = ["-Dlogin=true", "-Djdk.http.auth.tunneling.disabledSchemes="]

# With an empty hosts file, Java asks no resolver. The rest only makes it start sooner.
TEST_OPTIONS = [f"-Djdk.net.hosts.file={os.devnull}", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    run([installed("javac"), "-d", directory, PROGRAMS / "WithHttpClient.java"],
        clean_environment(directory))
    return directory


class Java:
    """Runs the program for a task that may GET from nginx as ALLOWED."""

    def __init__(self, home, classes, gateway, task):
        self.task = task
        self._home, self._classes, self._gateway = home, classes, gateway
        host, port = gateway.address
        self._options = [f"-D{scheme}.proxy{part}={value}" for scheme in ("http", "https")
                         for part, value in (("Host", host), ("Port", port))]

    def trust_gateway(self):
        keystore = self._home / "cacerts"
        helper("trust-java.sh", "--keystore", keystore, self._gateway.state_dir / "ca.pem",
               within=self._home)
        self._options.append(f"-Djavax.net.ssl.trustStore={keystore}")

    def get(self, url, version="HTTP_2", options=(), status=0):
        env = clean_environment(self._home, **self.task.env,
                                JAVA_TOOL_OPTIONS=" ".join([*self._options, *options]))
        return run([installed("java"), *TEST_OPTIONS, "-cp", self._classes, "WithHttpClient",
                    version, url], env, status)


@pytest.fixture
def start(tmp_path, classes, gateway, nginx):
    """Gives a Java whose task is made with these arguments."""
    (nginx.site / "models").write_text("small, large")
    nginx.start(authorization=f"Bearer {API_KEY}", http2="https")
    rule = {"host": [f"{ALLOWED}:{port}" for port in nginx.ports.values()], "paths": ["/models"],
            "addresses": ["127.0.0.1/32"], "secret": "api"}
    gateway.start({
        "upstream": {"hosts": {ALLOWED: "127.0.0.1", REFUSED: "127.0.0.1"}},
        "secrets": {"api": {"from": API_KEY_SOURCE, "hosts": [ALLOWED], "inject": "bearer",
                            "env": "API_KEY", "cleartext": True}},
        "policies": {"test": {"allow": [rule]}}})
    return lambda *arguments: Java(tmp_path, classes, gateway, gateway.create_task(*arguments))


@pytest.fixture
def java(start):
    """Its task is known by its source, so the program needs no change."""
    return start("--source", "127.0.0.1")


def assert_key_was_used(java, nginx):
    assert [seen["authorization"] for seen in nginx.requests()] == [f"Bearer {API_KEY}"]
    assert_fields(java.task.record(kind="request"), host=ALLOWED, path="/models", outcome="ok",
                  status=200, secret="api")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_api_receives_the_real_key(version, java, nginx):
    java.trust_gateway()

    assert java.get(nginx.url("/models"), version).stdout == f"{version} 200 small, large"
    assert_key_was_used(java, nginx)


def test_cleartext_stays_on_http_1(java, nginx):
    assert java.get(nginx.url("/models", scheme="http")).stdout == "HTTP_1_1 200 small, large"
    assert_key_was_used(java, nginx)


def test_without_the_helper_the_gateway_is_not_trusted(java, nginx):
    assert "PKIX path building failed" in java.get(nginx.url("/models"), status=1).stderr
    assert java.task.record()["kind"] == "tunnel"
    assert nginx.all_requests() == []


def test_a_program_with_an_authenticator_logs_in(start, nginx):
    java = start()
    java.trust_gateway()

    assert java.get(nginx.url("/models"), options=LOG_IN).stdout == "HTTP_2 200 small, large"
    assert_key_was_used(java, nginx)


@pytest.mark.parametrize("lacking", ["authenticator", "property"])
def test_a_login_needs_both_the_authenticator_and_the_property(lacking, start, gateway, nginx):
    java = start()
    by_properties = [f"-Dhttps.proxyUser={java.task.id}",
                     f"-Dhttps.proxyPassword={java.task.token}"]
    options = [*by_properties, LOG_IN[1] if lacking == "authenticator" else LOG_IN[0]]

    assert java.get(nginx.url("/models"), options=options).stdout.split()[1] == "407"
    assert_fields(gateway.record(), task=None, reason="no_task", status=407)
    assert nginx.all_requests() == []


def test_another_host_is_refused(java, nginx):
    done = java.get(nginx.url("/models", REFUSED), status=1)

    assert "java.io.IOException: Tunnel failed, got: 403" in done.stderr
    assert_fields(java.task.record(), host=REFUSED, outcome="denied", reason="not_allowed")
    assert nginx.all_requests() == []


@pytest.mark.parametrize("version", VERSIONS)
def test_another_path_is_refused(version, java, nginx):
    java.trust_gateway()

    output = java.get(nginx.url("/files"), version).stdout

    record = java.task.record(kind="request")
    assert_fields(record, path="/files", outcome="denied", reason="not_allowed", status=403)
    assert output.startswith(f"{version} 403 ") and record["id"] in output
    assert nginx.all_requests() == []
