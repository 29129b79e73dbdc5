"""ssh, through a ProxyCommand and a `protocol: tcp` rule, to OpenSSH's sshd."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import assert_fields, clean_environment, run
from nginx_server import ALLOWED, REFUSED
from sandbox import installed
from servers import find_server

USER = "agent"
NOBODY = 65534
SIZE = 5 << 20

# ssh reads no proxy variable, so each command takes the login and the address out of one.
PARTS = "proxy=${ALL_PROXY#http://}; login=${proxy%%@*}; address=${proxy#*@};"
NCAT = "NCAT_PROXY_AUTH=$login exec ncat --proxy $address --proxy-type"
PROXY_COMMANDS = {
    "ncat-connect": f"{NCAT} http %h %p",
    "ncat-socks5": f"{NCAT} socks5 %h %p",
    "socat-connect":
        "exec socat - PROXY:${address%%:*}:%h:%p,proxyport=${address##*:},proxyauth=$login",
}
REFUSALS = {
    "ncat-connect": "Proxy returned status code 403",
    "ncat-socks5": "connection not allowed by ruleset",
    "socat-connect": "Forbidden (tollhouse: not_allowed",
}
SSHD_CONFIGURATION = """
HostKey {directory}/host_key
AuthorizedKeysFile {directory}/user_key.pub
StrictModes no
"""

pytestmark = pytest.mark.parametrize("way", PROXY_COMMANDS)


class Sshd:
    """Lets USER in by `user_key`. That user exists only for sshd, by way of nss_wrapper.

    It never runs as root, for which it would need an account and a directory of the machine's.
    """

    def __init__(self, directory):
        self.directory = directory
        user, group = (os.getuid(), os.getgid()) if os.getuid() else (NOBODY, NOBODY)
        self._identity = {} if os.getuid() else {"user": user, "group": group, "extra_groups": []}
        shutil.copy(find_server("openssh-server", "/usr/sbin/sshd"), directory)
        (directory / "passwd").write_text(f"{USER}:*:{user}:{group}::{directory}:/bin/sh\n")
        (directory / "group").write_text(f"{USER}:*:{group}:\n")
        (directory / "sshd_config").write_text(SSHD_CONFIGURATION.format(directory=directory))
        for key in "host_key", "user_key":
            run([installed("ssh-keygen"), "-t", "ed25519", "-N", "", "-f", directory / key],
                clean_environment(directory))
        for path in directory, *directory.iterdir():
            os.chown(path, user, group)

    def serve(self, peer):
        """An origin's script, which hands the connection over as inetd would."""
        env = clean_environment(self.directory, LD_PRELOAD="libnss_wrapper.so",
                                NSS_WRAPPER_PASSWD=str(self.directory / "passwd"),
                                NSS_WRAPPER_GROUP=str(self.directory / "group"))
        subprocess.run([self.directory / "sshd", "-i", "-e", "-f", self.directory / "sshd_config"],
                       stdin=peer.socket, stdout=peer.socket, env=env, **self._identity)


@pytest.fixture
def sshd():
    # Not one of pytest's directories, which no other user can enter.
    with tempfile.TemporaryDirectory() as directory:
        yield Sshd(Path(directory))


@pytest.fixture
def origin(sshd, origins, sandbox):
    origin = origins.http(ALLOWED, script=sshd.serve)
    sandbox.start(port=origin.port, protocol="tcp")
    return origin


@pytest.fixture
def ssh(way, sshd, origin, sandbox):
    """The command, all but its host."""
    shutil.copy(sshd.directory / "user_key", sandbox.home)
    (sandbox.home / "known_hosts").write_text("* " + (sshd.directory / "host_key.pub").read_text())
    (sandbox.home / "ssh_config").write_text(f"""
        ProxyCommand sh -c '{PARTS} {PROXY_COMMANDS[way]}'
        User {USER}
        Port {origin.port}
        IdentityFile {sandbox.home}/user_key
        UserKnownHostsFile {sandbox.home}/known_hosts
        BatchMode yes
    """)
    return [installed("ssh"), "-F", "ssh_config"]


def test_a_command_runs_with_its_input_output_and_status(ssh, sshd, origin, sandbox):
    noise = os.urandom(SIZE)
    (sandbox.home / "sent").write_bytes(noise)

    sandbox.run("sh", "-c", 'exec "$@" <sent >returned', "sh", *ssh, ALLOWED, "tee kept; exit 3",
                status=3)

    for path in sshd.directory / "kept", sandbox.home / "returned":
        assert hashlib.sha256(path.read_bytes()).digest() == hashlib.sha256(noise).digest()
    [record] = sandbox.records()
    assert_fields(record, kind="tunnel", host=ALLOWED, port=origin.port, outcome="ok")
    assert record["bytes_up"] > SIZE and record["bytes_down"] > SIZE


def test_another_host_is_refused(way, ssh, origin, sandbox):
    done = sandbox.run(*ssh, REFUSED, "true", status=255)

    assert REFUSALS[way] in done.stderr
    [record] = sandbox.records()
    assert_fields(record, kind="tunnel", host=REFUSED, outcome="denied", reason="not_allowed")
    origin.assert_never_dialled()
