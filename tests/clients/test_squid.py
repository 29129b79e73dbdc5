"""Real Squid as the parent proxy, with a login and its usual rules about ports."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (API_KEY, API_KEY_SOURCE, PATIENCE, REPOSITORY, assert_fields, assert_refused,
                     clean_environment, run, wait_until)
from harness.client import basic
from sandbox import installed

USER = "gateway"
NOBODY = 65534

# Every name is in hosts_file, so Squid has no DNS question to ask. Naming a server keeps it from
# reading the system's. The port rules are Debian's, with the HTTPS origin's port in place of 443.
CONFIGURATION = """
%(listener)s
visible_hostname squid.test
hosts_file %(home)s/hosts
dns_nameservers 127.0.0.1
udp_incoming_address 127.0.0.1
pid_filename none
pinger_enable off
cache deny all
netdb_filename none
cache_log /dev/null
access_log stdio:%(home)s/access.log
unlinkd_program /bin/true
logfile_daemon /bin/true
shutdown_lifetime 0 seconds
auth_param basic program %(home)s/basic_ncsa_auth %(home)s/users
acl known proxy_auth REQUIRED
acl SSL_ports port %(tls_port)d
acl Safe_ports port 80 21 443 70 210 1025-65535 280 488 591 777
http_access deny !Safe_ports
http_access deny CONNECT !SSL_ports
http_access allow known
http_access deny all
"""


def find_program(path):
    for root in (REPOSITORY / "build/tools/squid", Path("/")):
        if (root / path).exists():
            return root / path
    raise AssertionError("Squid is missing: run ./dev test clients")


class Squid:
    """It knows `secure` and `plain` by name, and the gateway's resolver knows only Squid."""

    def __init__(self, home, gateway, origins, pki, dns):
        self.secure, self.plain = origins.https("api.test"), origins.http("plain.test")
        self.password = gateway.new_secret()
        self._home, self._gateway, self._pki = home, gateway, pki
        self._process = None
        self._held = socket.socket()  # Squid can bind the port too, since this does not listen
        self._held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._held.bind(("127.0.0.1", 0))
        for name in ("api.test", "plain.test"):
            dns.set(name)
        dns.set("squid.test", "127.0.0.1")

    def start(self, *rules, scheme="http", password=None, **config):
        """Starts Squid and a gateway behind it, and returns a Task that has these rules."""
        self._start_squid(scheme)
        self._gateway.env["LOGIN"] = f"{USER}:{password or self.password}"
        proxy = {"url": f"{scheme}://squid.test:{self._held.getsockname()[1]}",
                 "login": "env:LOGIN"}
        return self._gateway.allow(*rules, upstream={"proxy": proxy}, **config)

    def logged(self):
        """Stops the gateway and Squid, and returns (status, method, target, user) for each."""
        self._gateway.stop()
        self.stop()
        lines = [line.split() for line in (self._home / "access.log").read_text().splitlines()]
        return [(int(words[3].split("/")[1]), *words[5:8]) for words in lines if words[5] != "-"]

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(PATIENCE)
        self._held.close()

    def _listener(self, scheme):
        address = "%s:%d" % self._held.getsockname()
        if scheme == "http":
            return f"http_port {address}"
        certificate = self._pki.issue("squid.test")
        cert_file, key_file = (shutil.copy(file, self._home)
                               for file in (certificate.cert_file, certificate.key_file))
        return f"https_port {address} tls-cert={cert_file} tls-key={key_file}"

    def _start_squid(self, scheme):
        home, env = self._home, clean_environment(self._home)
        digest = run(["openssl", "passwd", "-apr1", "-stdin"], env, input=self.password).stdout
        (home / "users").write_text(f"{USER}:{digest}")
        (home / "hosts").write_text("127.0.0.1 api.test plain.test squid.test\n")
        (home / "squid.conf").write_text(CONFIGURATION % {
            "home": home, "listener": self._listener(scheme), "tls_port": self.secure.port})
        shutil.copy(find_program("usr/lib/squid/basic_ncsa_auth"), home)
        program = shutil.copy(find_program("usr/sbin/squid"), home)
        user = NOBODY if os.geteuid() == 0 else None  # Squid will not stay root
        for path in [home, *home.iterdir()] if user else []:
            os.chown(path, user, user)
        output = home / "output"
        with output.open("w") as log:
            self._process = subprocess.Popen(
                [program, "-N", "-d1", "-n", f"test{secrets.token_hex(6)}", "-f", "squid.conf"],
                cwd=home, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, user=user)
        wait_until(lambda: "Accepting HTTP" in output.read_text() or self._process.poll(), "Squid")
        assert self._process.poll() is None, output.read_text()
        wait_until(self._is_listening, "Squid to listen")

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(self._held.getsockname()) == 0


@pytest.fixture
def squid(gateway, origins, pki, dns):
    # Not under pytest's directory, which only this user may enter.
    with tempfile.TemporaryDirectory() as home:
        server = Squid(Path(home), gateway, origins, pki, dns)
        yield server
        server.stop()


def curl(task, home, *arguments):
    env = clean_environment(home, **task.env)
    return run([installed("curl"), "--silent", "--show-error", "--fail", *arguments], env).stdout


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_curl_reaches_both_kinds_of_origin(squid, dns, tmp_path, scheme):
    secure, plain = squid.secure, squid.plain
    task = squid.start({"host": secure.authority, "secret": "api"}, plain.authority, scheme=scheme,
                       secrets={"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"]}})

    assert curl(task, tmp_path, secure.url("/models")) == "ok"
    assert curl(task, tmp_path, "--data", "a=1", plain.url("/form")) == "ok"

    assert secure.requests[0].get("Authorization") == f"Bearer {API_KEY}"
    assert (plain.requests[0].target, plain.requests[0].body) == ("/form", b"a=1")
    assert b"proxy-authorization" not in (secure.received + plain.received).lower()
    for record in task.records(2):
        assert_fields(record, outcome="ok", status=200, address=None)
    assert {name for name, _ in dns.questions} == {"squid.test"}
    assert set(squid.logged()) == {(200, "CONNECT", secure.authority, USER),
                                   (200, "POST", plain.url("/form"), USER)}


def test_a_port_that_squid_will_not_tunnel_to(squid):
    task = squid.start({"host": squid.plain.authority, "protocol": "tcp"})

    response = task.client().connect(squid.plain.authority)

    assert_refused(response, "connect_failed", task, squid.plain)
    assert "squid.test" in response.json()["detail"]
    assert "answered 403" in response.json()["detail"]


def test_a_wrong_password(squid):
    task = squid.start(squid.secure.authority, squid.plain.authority, password="wrong")

    for origin in (squid.secure, squid.plain):
        response = task.request(origin)
        assert_refused(response, "connect_failed", task, origin)
        assert "407" in response.json()["detail"]


def test_squids_own_error_page_does_not_reach_the_sandbox(squid):
    task = squid.start("plain.test:*")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        response = task.client().get(f"http://plain.test:{closed.getsockname()[1]}/")

    assert basic(USER, squid.password).split()[1].rstrip("=") not in repr(response)
    assert_refused(response, "connect_failed", task)
    assert "503" in response.json()["detail"]
