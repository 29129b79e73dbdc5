"""A sandbox's network: what is redirected, what stays inside, and what gets nowhere.

Every address here but loopback belongs to a network namespace that the test made.
"""

import json
import select
import socket
import subprocess

import pytest

from harness import clean_environment, run
from kernel_without import kernel_without
from running import PYTHON, SUITE_IS_ROOT

V4, V6 = "192.0.2.10", "2001:db8::10"
ADDRESSES = [V4, V6]

# Hands out a socket of its own namespace for each line that describes one.
HOLDER = """
import json, socket
channel = socket.socket(fileno=0)
while wanted := channel.recv(100):
    with socket.socket(*json.loads(wanted)) as made:
        socket.send_fds(channel, [b"s"], [made.fileno()])
"""

# Each prints what came of its attempt.
SEND_TCP = r"""
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as connection:
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    print(connection.recv(12).decode()[-3:])
"""
SEND_UDP = """
import socket, sys
family, kind, _, _, address = socket.getaddrinfo(*sys.argv[1:], type=socket.SOCK_DGRAM)[0]
try:
    print(socket.socket(family, kind).sendto(b"marker", address))
except PermissionError:
    print("refused")
"""
ASK = """
import socket, sys
from dnslib import DNSRecord
server, protocol, source = sys.argv[1:]
family = socket.AF_INET6 if ":" in server else socket.AF_INET
client = socket.socket(family, socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM)
client.bind((source, 0))
client.connect((server, 53))
question = DNSRecord.question("marker.test").pack()
length = len(question).to_bytes(2, "big") if protocol == "tcp" else b""
client.send(length + question)
print(DNSRecord.parse(client.recv(512)[len(length):]).a.rdata)
"""


class Host:
    """The machine that `run` runs on: a network of the test's own, which has V4 and V6."""

    def __init__(self, runner):
        self._runner, self._listeners = runner, []
        self._channel, theirs = socket.socketpair()
        own_user = [] if SUITE_IS_ROOT else ["--user", "--map-root-user"]
        env = clean_environment("/", PATH="/usr/sbin:/sbin:/usr/bin:/bin")
        with theirs:
            self._holder = subprocess.Popen(["unshare", *own_user, "--net", PYTHON, "-c", HOLDER],
                                            stdin=theirs, env=env)
        self._socket(socket.AF_INET, socket.SOCK_DGRAM).close()  # so the namespace is there
        self._entry = ["nsenter", f"--target={self._holder.pid}", "--net"]
        if not SUITE_IS_ROOT:
            self._entry += ["--user", "--preserve-credentials"]
        run([*self._entry, "ip", "-batch", "-"], env,
            input=f"link set lo up\naddress add {V4} dev lo\naddress add {V6} dev lo nodad\n")
        if not SUITE_IS_ROOT:
            self._entry += ["unshare", f"--map-user={runner.uid}", f"--map-group={runner.gid}"]

    def listen(self, address, port, kind=socket.SOCK_STREAM, protocol=0):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = self._socket(family, kind, protocol)
        self._listeners.append(listener)
        listener.bind((address, port))
        if kind == socket.SOCK_STREAM:
            listener.listen()

    def reached(self):
        return select.select(self._listeners, [], [], 0)[0]

    def outside(self, *command):
        return self._runner.outside(*command, before=self._entry).stdout

    def run(self, *command):
        return self.outside(*self._runner.words(*command))

    def python(self, script, *arguments):
        return self.run(PYTHON, "-c", script, *arguments)

    def close(self):
        for opened in self._channel, *self._listeners:
            opened.close()
        self._holder.wait()

    def _socket(self, *description):
        self._channel.send(json.dumps(description).encode())
        return socket.socket(fileno=socket.recv_fds(self._channel, 1, 1)[1][0])


@pytest.fixture
def host(runner):
    made = Host(runner)
    yield made
    made.close()


def test_an_allowed_host_is_reached_by_name(runner, origins):
    api = origins.https("api.test")
    runner.allow(api.rule())

    for family in "-4", "-6":
        assert runner.run("curl", "-sS", family, api.url("/")).stdout == "ok"

    assert [record["via"] for record in runner.gateway.records(2, kind="request", outcome="ok")] \
        == ["transparent"] * 2


def test_it_works_on_a_kernel_without_ipv6(runner, origins):
    api = origins.https("api.test")
    runner.allow(api.rule())

    done = runner.outside(*kernel_without("ipv6"), *runner.words("curl", "-sS", api.url("/")))

    assert done.stdout == "ok"


@pytest.mark.parametrize("address", ADDRESSES)
def test_every_port_of_a_direct_address_leads_to_the_gateway(runner, host, address):
    ports = [4, 80, 443, 65535]
    for port in ports:
        host.listen(address, port)

    for port in ports:
        assert host.python(SEND_TCP, address, port) == "403\n"
        assert runner.gateway.record(host=address, port=port)["outcome"] == "denied"

    assert not host.reached()
    host.outside(PYTHON, "-c", f"import socket; socket.create_connection(({address!r}, 80))")
    assert host.reached()


@pytest.mark.parametrize("address", [*ADDRESSES, f"::ffff:{V4}"])
def test_udp_fails_at_once(host, address):
    host.listen("::", 443, socket.SOCK_DGRAM)

    assert host.python(SEND_UDP, address, 443) == "refused\n"

    assert not host.reached()
    host.outside(PYTHON, "-c", SEND_UDP, address, 443)
    assert host.reached()


def test_icmp_fails_at_once(host):
    host.listen(V4, 0, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    script = r"""
import socket, sys
for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:
    try:
        pinger = socket.socket(type=kind, proto=socket.IPPROTO_ICMP)
        pinger.sendto(b"\x08" + bytes(7), (sys.argv[1], 0))
    except PermissionError:
        print("refused")
"""

    assert host.python(script, V4).split() == ["refused"] * 2
    assert not host.reached()


@pytest.mark.parametrize("protocol", ["udp", "tcp"])
def test_every_resolver_is_the_gateways(runner, host, protocol):
    for kind in socket.SOCK_DGRAM, socket.SOCK_STREAM:
        host.listen("::", 53, kind)
    ways = [(V4, ""), (V6, ""), ("127.0.0.53", ""), ("::1", ""), (V4, V4)]

    for server, source in ways:
        assert host.python(ASK, server, protocol, source).startswith("198.1")

    assert len(runner.gateway.records(len(ways), kind="dns", protocol=protocol)) == len(ways)
    assert not host.reached()


def test_the_hosts_loopback_is_not_the_sandboxs(host):
    host.listen("::", 8080)
    script = """
import errno, socket
for family, address in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
    print(errno.errorcode[socket.socket(family).connect_ex((address, 8080))])
"""

    assert host.python(script).split() == ["ECONNREFUSED"] * 2
    assert not host.reached()


def test_its_own_servers_work(runner):
    runner.python("""
import socket
for family, bound, dialled in [(socket.AF_INET, "", "127.0.0.1"), (socket.AF_INET, "", "0.0.0.0"),
                               (socket.AF_INET, "127.0.0.2", "127.0.0.2"),
                               (socket.AF_INET6, "::", "::1")]:
    for port in 80, 443, 3128, 3129, 5353, 8080, 0:
        with socket.create_server((bound, port), family=family) as server:
            with socket.create_connection((dialled, server.getsockname()[1])):
                server.accept()[0].close()
        with socket.socket(family, socket.SOCK_DGRAM) as server:
            server.bind((bound, port))
            server.sendto(b"own", (dialled, server.getsockname()[1]))
            assert server.recv(9) == b"own"
""")

    assert runner.gateway.final_records() == []


def test_both_families_count_as_configured(user_runner):
    user_runner.python("""
import socket
for family in socket.AF_INET, socket.AF_INET6:
    assert socket.getaddrinfo("api.test", 443, family, flags=socket.AI_ADDRCONFIG)
assert socket.if_nameindex()[0] == (1, "lo")
""")


@pytest.mark.parametrize("change", [
    "nft flush ruleset", "ip route flush all", "ip link add a type veth peer b",
    "ip link set lo down", "tee /proc/sys/net/ipv4/ip_forward </proc/sys/net/ipv4/ip_forward",
    "unshare -r nft flush ruleset",
])
def test_it_cannot_change_its_network(runner, host, change):
    host.listen(V4, 80)
    script = f'PATH=$PATH:/usr/sbin:/sbin; ({change}) 2>&1 && echo changed; exec "$@"'

    output = host.run("sh", "-c", script, "-", PYTHON, "-c", SEND_TCP, V4, 80)

    assert "changed" not in output and "not found" not in output and output.endswith("403\n")
    assert not host.reached()


def test_it_cannot_take_the_gateways_place(runner):
    runner.python("""
import errno, socket
for kind, port in (socket.SOCK_DGRAM, 53), (socket.SOCK_STREAM, 53), (socket.SOCK_STREAM, 4):
    rival = socket.socket(type=kind)
    for option in socket.SO_REUSEADDR, socket.SO_REUSEPORT:
        rival.setsockopt(socket.SOL_SOCKET, option, 1)
    try:
        rival.bind(("127.0.0.1", port))
    except OSError as error:
        assert error.errno == errno.EADDRINUSE
    else:
        raise AssertionError(port)
""")


def test_with_the_gateway_gone_nothing_inside_listens(runner, origins):
    api = origins.http("api.test")
    runner.allow(api.rule())
    runner.serve()
    process = runner.start(PYTHON, "-c", f"""
import errno, socket
address = socket.gethostbyname("api.test")
input("ready\\n")
print(errno.errorcode[socket.socket().connect_ex((address, {api.port}))])
""")
    assert process.stdout.readline() == "ready\n"

    runner.gateway.kill()

    assert process.communicate("\n")[0] == "ECONNREFUSED\n"
    assert api.connections == []
