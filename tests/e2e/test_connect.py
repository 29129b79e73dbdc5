"""What follows a CONNECT: handshakes however they are split, opened TLS, and tunnels."""

import random
import ssl
import threading

import pytest
from harness import PATIENCE, Aborted, assert_fields, assert_refused, wait_until
from ways import connected, echo


def hello_with_name_last(name, size=2100):
    """A ClientHello of `size` bytes in one record. It cannot complete a handshake."""
    def sized(data, width):
        return len(data).to_bytes(width, "big") + data

    def build(padding):
        server_name = b"\0\0" + sized(sized(b"\0" + sized(name.encode(), 2), 2), 2)
        extensions = b"\0\x15" + sized(bytes(padding), 2) + server_name
        body = b"\3\3" + bytes(32) + b"\0" + sized(b"\x13\1", 2) + b"\1\0" + sized(extensions, 2)
        return b"\x16\3\1" + sized(b"\1" + sized(body, 3), 2)
    return build(size - len(build(0)))


def in_records(hello, size):
    payload = hello[5:]
    pieces = [payload[start:start + size] for start in range(0, len(payload), size)]
    return b"".join(hello[:3] + len(piece).to_bytes(2, "big") + piece for piece in pieces)


def tls_context(client, pki, protocol):
    return client.tls_context(pki.cert_file if protocol == "tls" else None)


@pytest.mark.parametrize("protocol", ["http", "tls"])
def test_a_real_handshake_survives_being_split(gateway, origins, pki, protocol):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(protocol=protocol))

    for record_size, split in [(9999, 1), (9999, 4), (9999, 5), (9999, 200), (100, 105), (7, 12)]:
        client = connected(task, api)
        client.begin_tls(tls_context(client, pki, protocol), api.name)
        hello = in_records(client.take_output(), record_size)
        client.socket.sendall(hello[:split])
        assert task.client().get("http://other.test/").status == 403  # a pause between the halves
        client.socket.sendall(hello[split:])
        client.handshake()
        assert client.get("/").status == 200


@pytest.mark.parametrize("record_size", [9999, 1050])
def test_a_large_hello_with_its_name_last_is_read_and_passed_whole(gateway, origins, record_size):
    api = origins.http("api.test", script=echo)
    task = gateway.allow(api.rule(protocol="tls"))
    hello = in_records(hello_with_name_last("api.test"), record_size)

    for split in (*range(1, 12), 1055, 1460, *range(len(hello) - 12, len(hello))):
        client = connected(task, api)
        client.send(hello[:split])
        client.send(hello[split:])
        assert client.read_exactly(len(hello)) == hello


@pytest.mark.parametrize("protocol", ["http", "tls"])
def test_each_switch_keeps_the_bytes_that_came_with_it(gateway, origins, pki, protocol):
    api = origins.https("api.test")
    client = gateway.allow(api.rule(protocol=protocol)).client()
    connect = client.format("CONNECT", api.authority)
    client.begin_tls(tls_context(client, pki, protocol), api.name)
    tls, client.tls = client.tls, None

    client.send(connect + client.take_output())
    assert client.read_response("CONNECT").status == 200
    client.tls, client.authority = tls, api.authority
    client.handshake(hold_last_flight=True)

    assert client.get("/with-finished").status == 200


def test_cleartext_may_come_in_the_same_write_as_its_connect(gateway, origins):
    api = origins.http("api.test")
    task = gateway.allow(api.rule())
    client = task.client()
    inner = f"GET /early HTTP/1.1\r\nHost: {api.authority}\r\n\r\n".encode()

    client.send(client.format("CONNECT", api.authority) + inner)

    accepted = client.read_response("CONNECT")
    assert (accepted.status, accepted.fields) == (200, [])
    assert client.read_response().body == b"ok"
    assert_fields(task.record(), kind="request", scheme="http", path="/early")


def test_what_came_behind_a_refused_connect_is_not_a_request(gateway, origins):
    api = origins.http("api.test")
    task = gateway.allow(api.rule())
    client = task.client()

    client.send(client.format("CONNECT", "other.test:443") + client.format("GET", api.url()))

    assert_refused(client.read_response(), "not_allowed", task, api)
    assert client.read() == b""


def test_a_refused_connect_says_why_in_its_status_line(gateway):
    response = gateway.allow().client().connect("other.test:443")

    assert "not_allowed" in response.phrase and "other.test" in response.phrase


def test_an_http_1_0_connect_without_a_host_works(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule())
    client = task.client()

    client.send(f"CONNECT {api.authority} HTTP/1.0\r\n"
                f"Proxy-Authorization: {task.login}\r\n\r\n".encode())
    assert client.read_response("CONNECT").status == 200
    client.authority = api.authority
    client.start_tls(api.name)

    assert [client.get("/").status for _ in range(2)] == [200, 200]


def test_connect_inside_connect_is_refused(gateway, origins):
    api, other = origins.https("api.test"), origins.https("other.test")
    task = gateway.allow(api.rule(), other.rule(protocol="tcp"))

    assert_refused(task.open(api).connect(other.authority), "bad_request", task, api, other)


def test_tls_1_2_works(gateway, origins):
    api = origins.https("api.test")
    api.tls_context.maximum_version = ssl.TLSVersion.TLSv1_2
    client = connected(gateway.allow(api.rule()), api)
    context = client.tls_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2

    client.start_tls(api.name, context)

    assert client.get("/").body == b"ok"


@pytest.mark.parametrize("offered, chosen", [
    (["http/1.1", "h2"], "h2"), (["http/1.1"], "http/1.1"), (["h3", "http/1.0"], "http/1.0")])
def test_the_newest_version_that_the_client_offers_is_chosen(gateway, origins, offered, chosen):
    api = origins.https("api.test")
    client = connected(gateway.allow(api.rule()), api)
    context = client.tls_context()
    context.set_alpn_protocols(offered)

    client.start_tls(api.name, context)

    assert client.tls.selected_alpn_protocol() == chosen


def test_an_opened_connect_has_a_record_only_if_it_carried_no_request(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule())
    with task.open(api) as client:
        client.get("/")
    task.record()

    with task.open(api) as client:
        client.send(b"\r\n")
    task.records(2)
    gateway.stop()

    assert [(record["kind"], record["outcome"]) for record in task.records()] == [
        ("request", "ok"), ("tunnel", "ok")]


def test_a_client_that_distrusts_the_ca_is_on_record_with_the_cause(gateway, origins, pki):
    api = origins.https("api.test")
    task = gateway.allow(api.rule())
    client = connected(task, api)

    with pytest.raises(ssl.SSLCertVerificationError):
        client.start_tls(api.name, client.tls_context(pki.cert_file))

    record = task.record(kind="tunnel", outcome="client_closed", reason="client_tls_failed")
    assert "unknown ca" in record["detail"]
    api.assert_never_dialled()


@pytest.mark.parametrize("protocol", ["http", "tls"])
@pytest.mark.parametrize("sent, reason", [
    (hello_with_name_last("other.test"), "host_mismatch"),
    (hello_with_name_last("api.test\0.other.test"), "bad_request"),
    (b"\x16\3\1\0\4\2\0\0\0", "bad_request"),
    (b"\x16\3\1\x40\0\1\1\0\1" + bytes(16380), "bad_request"),
    (hello_with_name_last("api.test")[:-1], "bad_request"),
    (b"", "bad_request"),
], ids=["other-name", "nul", "not-a-hello", "too-large", "unfinished", "silent"])
def test_a_bad_hello_goes_nowhere(gateway, origins, protocol, sent, reason):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(protocol=protocol), limits={"handshake_timeout": "1s"})
    client = connected(task, api)

    client.send(sent)

    assert client.read_until_closed()[:1] in (b"", b"\x15")  # at most an alert
    assert_fields(task.record(), kind="tunnel", outcome="denied", reason=reason, status=None)
    api.assert_never_dialled()


def test_a_tls_tunnel_takes_only_tls(gateway, origins):
    api = origins.http("api.test")
    task = gateway.allow(api.rule(protocol="tls"))
    client = connected(task, api)

    with pytest.raises(Aborted):
        client.get("/")

    assert_fields(task.record(), kind="tunnel", reason="bad_request")
    api.assert_never_dialled()


def test_a_tls_tunnel_is_not_opened(gateway, origins, pki):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(protocol="tls"))

    with connected(task, api) as client:
        client.start_tls(api.name, client.tls_context(pki.cert_file))
        assert client.get("/private").body == b"ok"
        client.half_close()
        assert client.read() == b""

    record = task.record()
    assert_fields(record, kind="tunnel", protocol="tls", outcome="ok", status=200, path=None,
                  host="api.test", port=api.port, address=api.address)
    assert record["bytes_up"] > 0 < record["bytes_down"]


def test_a_tcp_tunnel_lets_the_server_speak_and_finish_first(gateway, origins):
    def script(peer):
        peer.send(b"hello\r\n")
        peer.half_close()
        peer.read_to_end()
    api = origins.http("db.test", script=script)
    task = gateway.allow(api.rule(protocol="tcp"))

    with connected(task, api) as client:
        assert client.read_to_end() == b"hello\r\n"
        client.send(b"\0still open")

    assert_fields(task.record(), protocol="tcp", outcome="ok", bytes_up=11, bytes_down=7)
    assert api.received == b"\0still open"


def test_a_tunnel_carries_much_both_ways_and_passes_a_half_close_on(gateway, origins):
    api = origins.http("db.test", script=echo)
    task = gateway.allow(api.rule(protocol="tcp"))
    client = connected(task, api)
    data = random.Random(3).randbytes(32 << 20)
    sender = threading.Thread(target=lambda: (client.send(data), client.half_close()))

    sender.start()
    assert client.read_to_end() == data
    sender.join()

    assert_fields(task.record(), outcome="ok", bytes_up=len(data), bytes_down=len(data))


def test_an_upstreams_reset_is_passed_on_as_a_reset(gateway, origins):
    api = origins.http("db.test", script=lambda peer: (peer.read(), peer.reset()))
    task = gateway.allow(api.rule(protocol="tcp"))
    client = connected(task, api)

    client.send(b"x")

    with pytest.raises(Aborted):
        client.read()
    assert task.record()["outcome"] == "upstream_error"


def test_a_clients_reset_is_passed_on_as_a_reset(gateway, origins):
    api = origins.http("db.test", script=echo)
    task = gateway.allow(api.rule(protocol="tcp"))
    client = connected(task, api)
    [peer] = wait_until(lambda: api.connections, "the connection")

    client.reset()

    assert peer.finished.wait(PATIENCE) and isinstance(peer.error, Aborted)
    assert task.record()["outcome"] == "client_closed"


def test_a_tcp_tunnel_that_cannot_be_made_is_refused_at_the_connect(gateway, closed_port):
    task = gateway.allow({"host": closed_port, "protocol": "tcp"})

    assert_refused(task.client().connect(closed_port), "connect_failed", task, kind="tunnel")


def test_a_tunnel_that_is_full_both_ways_ends_when_its_client_goes(gateway, origins):
    api = origins.http("db.test", script=echo)
    task = gateway.allow(api.rule(protocol="tcp"))
    client = connected(task, api)
    client.send_until_blocked()

    client.drop()

    assert task.record()["outcome"] == "client_closed"
    assert api.connections[0].finished.wait(PATIENCE)


def test_a_reset_after_a_half_close_ends_a_silent_tunnel(gateway, origins):
    has_end, done = threading.Event(), threading.Event()
    api = origins.http("db.test", script=lambda peer: (
        peer.read_to_end(), has_end.set(), done.wait(2 * PATIENCE)))
    task = gateway.allow(api.rule(protocol="tcp"))
    client = connected(task, api)
    client.half_close()
    assert has_end.wait(PATIENCE)

    client.reset()

    assert task.record()["outcome"] == "client_closed"
    done.set()
