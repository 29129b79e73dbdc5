"""The listening sockets that `tollhouse run` hands to the gateway."""

from harness import assert_fields
from running import PYTHON
from ways import echo

WAIT_THEN_DIAL = """
import socket, time
print(socket.gethostbyname("api.test"), flush=True)
address = input()
while True:
    try:
        socket.create_connection((address, 80)).close()
    except ConnectionRefusedError:
        break
    except ConnectionResetError:
        pass
    time.sleep(0.01)
print("refused")
"""

HOLD_THEN_FETCH = """
import socket, subprocess, sys
held = socket.create_connection(("db.test", int(sys.argv[1])))
held.send(b"x")
assert held.recv(1) == b"x"
subprocess.run(["curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}", sys.argv[2]], check=True)
"""


def test_a_connection_is_its_sockets_whatever_its_source_or_login(user_runner, origins):
    api, gateway = origins.http(), user_runner.gateway
    user_runner.configure({"policies": {"test": {}, "wide": {"allow": [api.rule()]}}},
                          "--policy", "test", "--id", "inside")
    user_runner.serve()
    other = gateway.create_task("--source", "127.0.0.1", "--source", "::1", policy="wide")

    user_runner.run("curl", "-sS", "-H", f"Proxy-Authorization: {other.login}", api.url())

    assert_fields(gateway.record(kind="request"), task="inside", reason="not_allowed")
    assert {record["task"] for record in gateway.final_records()} == {"inside"}
    api.assert_never_dialled()


def test_the_connection_limit_holds(user_runner, origins):
    api, server = origins.https(), origins.http("db.test", script=echo)
    policy = {"allow": [api.rule(), server.rule(protocol="tcp")], "limits": {"connections": 1}}
    user_runner.configure({"policies": {"test": policy}}, "--policy", "test", "--id", "inside")

    assert user_runner.python(HOLD_THEN_FETCH, server.port, api.url()).stdout == "429"

    assert_fields(user_runner.gateway.record(kind="request"), task="inside", reason="rate_limited")
    api.assert_never_dialled()


def test_the_sockets_close_when_the_task_ends(user_runner):
    user_runner.serve()
    command = user_runner.start(PYTHON, "-c", WAIT_THEN_DIAL, options=["--quiet", "--id", "inside"])
    address = command.stdout.readline()

    user_runner.gateway.cli("task", "end", "inside")

    assert command.communicate(address)[0] == "refused\n"
