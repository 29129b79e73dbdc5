"""The sandbox has nothing to reach but the gateway, and the server takes nothing but the key."""

import errno

import pytest

from agent_sandbox import HOME, HTTPS_PORT, SECRETS, WAYS
from harness import assert_fields
from model_server import ENDPOINTS
from sandbox import PYTHON

DIAL = "import socket, sys; print(socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1]))))"


def rows(sandbox, table):
    lines = sandbox.run("cat", f"/proc/net/{table}").stdout.splitlines()
    return [line.split() for line in lines[1:]]


def test_loopback_is_its_only_network(sandbox):
    sandbox.start()

    # This table has the interfaces that are up. Tunnel modules put idle ones in every namespace.
    interfaces = sandbox.run("cat", "/proc/net/igmp").stdout
    assert [line.split()[1] for line in interfaces.splitlines() if line[0].isdigit()] == ["lo"]
    assert rows(sandbox, "route") == []


def test_the_gateway_is_all_that_listens(sandbox, gateway):
    sandbox.start()

    assert [row[1] for row in rows(sandbox, "tcp")] == [f"0100007F:{gateway.address[1]:04X}"]
    assert rows(sandbox, "udp") == rows(sandbox, "unix") == []


def test_the_server_cannot_be_dialled_directly(sandbox, gateway, models):
    sandbox.start()

    def dial(port):
        return int(sandbox.run(PYTHON, "-c", DIAL, port).stdout)
    assert dial(gateway.address[1]) == 0
    assert dial(models.origin.port) == dial(HTTPS_PORT) == errno.ECONNREFUSED
    models.origin.assert_never_dialled()


def test_it_has_no_settings_and_cannot_read_the_state(sandbox, gateway):
    sandbox.start()

    found = sandbox.run("find", "/etc", HOME, "/tmp", "-mindepth", "1").stdout
    assert found == "/etc/tollhouse-ca.pem\n"
    sandbox.run("test", "-e", gateway.state_dir, status=1)


@pytest.mark.parametrize("way", WAYS)
def test_its_keys_are_placeholders(sandbox, way):
    sandbox.start(way)

    for secret in SECRETS.values():
        held = sandbox.run("printenv", secret["env"]).stdout.strip()
        assert held == sandbox.task.env[secret["env"]] != sandbox.gateway.env[secret["env"]]


@pytest.mark.parametrize("host, path", ENDPOINTS)
def test_the_server_refuses_any_other_key(sandbox, models, host, path):
    sandbox.start()
    models.keys[host] = "another key than the gateway's"

    done = sandbox.run("curl", "--silent", "--data", "{}", f"https://{host}{path}")

    assert "authentication_error" in done.stdout
    assert_fields(sandbox.task.record(), host=host, path=path, outcome="ok", status=401)
