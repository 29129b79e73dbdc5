"""grpcio's client against grpcio's server, with TLS and without."""

import pytest

from harness import API_KEY, assert_fields
from nginx_server import ALLOWED, REFUSED
from sandbox import PROGRAMS, PYTHON

CLIENT = [PYTHON, PROGRAMS / "with_grpc.py"]
SERVICE = "/test.Words/"


@pytest.fixture(params=["https", "http"])
def scheme(request):
    return request.param


@pytest.fixture
def port(scheme, server, pki):
    certificate = pki.issue(ALLOWED, REFUSED)
    files = [certificate.cert_file, certificate.key_file] if scheme == "https" else []
    server.start(PYTHON, PROGRAMS / "grpc_server.py", *files)
    return server.events("port")[0]["port"]


@pytest.fixture
def client(scheme, port):
    return [*CLIENT, f"{scheme}://{ALLOWED}:{port}"]


def test_each_kind_of_call_gets_the_key(client, scheme, port, server, sandbox):
    sandbox.start(inject="bearer", port=port)

    done = sandbox.run(*client, "unary", "server_streaming", "client_streaming", "both_streaming")

    assert done.stdout.splitlines() == [
        r"(True, {'checksum-bin': b'\x00\xff'})",
        "[b'one', b'two', b'three']",
        "b'one two three'",
        "[b'ONE', b'TWO', b'THREE']",
    ]
    methods = [SERVICE + name for name in ("Echo", "Split", "Join", "Chat")]
    assert server.events("method") == [
        {"method": method, "authorization": f"Bearer {API_KEY}"} for method in methods]
    for method in methods:
        [record] = sandbox.records(path=method)
        assert_fields(record, scheme=scheme, http="2", outcome="ok", secret="api", status=200,
                      grpc_status=0)


def test_the_server_s_own_error_passes(client, port, sandbox):
    sandbox.start(inject="bearer", port=port)

    done = sandbox.run(*client, "failing", status=1)

    assert done.stdout == "NOT_FOUND: no café here\n"
    [record] = sandbox.records()
    assert_fields(record, outcome="ok", status=200, grpc_status=5)


def test_a_cancellation_reaches_the_server_and_spares_the_channel(client, port, sandbox):
    sandbox.start(inject="bearer", port=port)

    done = sandbox.run(*client, "cancelling")

    assert done.stdout == "b'the watch has ended'\n"
    [cancelled] = sandbox.records(path=SERVICE + "Watch", outcome="client_closed")
    [later] = sandbox.records(path=SERVICE + "AwaitWatch", outcome="ok")
    assert cancelled["client"] == later["client"]


@pytest.mark.parametrize("scenario, method", [("unary", "Echo"), ("client_streaming", "Join")])
def test_a_refused_method_is_a_status(scenario, method, client, port, server, sandbox):
    sandbox.start(inject="bearer", port=port, paths=[SERVICE + "Split"])

    done = sandbox.run(*client, scenario, "server_streaming", status=1)

    refusal, later = done.stdout.splitlines()
    [record] = sandbox.records(path=SERVICE + method)
    assert_fields(record, outcome="denied", reason="not_allowed", status=403, grpc_status=7)
    assert refusal.startswith("PERMISSION_DENIED: tollhouse: not_allowed: ")
    assert refusal.endswith(f"(record {record['id']})")
    assert later == "[b'one', b'two', b'three']"
    assert [call["method"] for call in server.all_events("method")] == [SERVICE + "Split"]


def test_another_host_is_refused(scheme, port, server, sandbox):
    sandbox.start(inject="bearer", port=port)

    sandbox.run_refused(*CLIENT, f"{scheme}://{REFUSED}:{port}", "unary",
                        saying="HTTP proxy returned response code 403")

    assert server.all_events("method") == []
