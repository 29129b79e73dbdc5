"""SOCKS5 is another way to say CONNECT: the same login, judge, injection and record."""

import socket
import struct

import pytest

import socks5
from entrances import curl, send_alone, trickle
from harness import API_KEY, API_KEY_SOURCE, Aborted, H2Client, assert_fields, assert_refused
from socks5 import LOGIN, NO_LOGIN, assert_ends, greeting, login, reply, request
from ways import echo

SOURCE = "127.0.0.77"
SECRETS = {"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"], "env": "KEY"}}
ACCEPTED = socks5.LOGIN_CHOSEN + socks5.LOGIN_GOOD + reply(socks5.SUCCEEDED)


def handshake(task, origin):
    return greeting(LOGIN) + login(task.id, task.token) + request(origin.name, origin.port)


def test_each_request_is_judged_injected_and_recorded(gateway, origins):
    api = origins.https()
    task = gateway.allow(api.rule(methods=["GET"], secret="api"), secrets=SECRETS)
    client = socks5.open_to(task, api)

    assert_refused(client.request("DELETE", "/x"), "not_allowed", task, api, via="socks5")
    assert client.get("/y", {"Authorization": f"Bearer {task.env['KEY']}"}).body == b"ok"

    assert api.requests[0].fields == [("Host", api.authority),
                                      ("Authorization", f"Bearer {API_KEY}")]
    assert_fields(task.record(path="/y"), kind="request", via="socks5", host="api.test",
                  scheme="https", secret="api", outcome="ok")
    assert len(gateway.final_records()) == 2


def test_curl_goes_through_the_url_that_a_task_is_given(gateway, origins):
    api = origins.https()
    task = gateway.allow(api.rule())
    assert task.data["socks_url"] == "socks5h://%s:%d" % gateway.address

    done = curl(gateway, "-x", task.data["socks_url"], "-U", f"{task.id}:{task.token}", api.url())

    assert done.stdout == "ok"
    assert_fields(task.record(), via="socks5", status=200)


def test_http_2_is_spoken_inside(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule())
    client = socks5.connect(socks5.log_in(task), api)
    context = client.tls_context()
    context.set_alpn_protocols(["h2"])
    client.start_tls(api.name, context)

    assert H2Client(client).start().get("/").status == 200
    assert_fields(task.record(), via="socks5", status=200)


def test_everything_may_come_in_one_write(gateway, origins):
    api = origins.http()
    task = gateway.allow(api.rule())
    client = gateway.client()

    client.send(handshake(task, api) + client.format("GET", "/", {"Host": api.authority}))
    client.half_close()

    assert client.read_exactly(len(ACCEPTED)) == ACCEPTED
    assert client.read_response().body == b"ok"


def test_the_handshake_may_be_split_anywhere(gateway, origins):
    server = origins.http(script=echo)
    task = gateway.allow(server.rule(protocol="tcp"))
    whole = handshake(task, server)

    for split in range(1, len(whole)):
        with gateway.client() as client:
            send_alone(client, whole[:split])
            client.send(whole[split:] + b"early")
            assert client.read_exactly(len(ACCEPTED) + 5) == ACCEPTED + b"early"
    client = gateway.client()
    trickle(client, whole)
    assert client.read_exactly(len(ACCEPTED)) == ACCEPTED


def test_a_server_may_speak_first(gateway, origins):
    server = origins.http(script=lambda peer: (peer.send(b"SSH-2.0\r\n"), echo(peer)))
    task = gateway.allow(server.rule(protocol="tcp"))
    client = socks5.open_to(task, server)

    assert client.read_through(b"\n") == b"SSH-2.0\r\n"
    client.send(b"ping")
    client.half_close()

    assert client.read_to_end() == b"ping"
    assert_fields(task.record(), kind="tunnel", via="socks5", protocol="tcp", outcome="ok",
                  bytes_up=4, bytes_down=13)


def test_a_tunnel_ends_with_its_task(gateway, origins):
    server = origins.http(script=echo)
    task = gateway.allow(server.rule(protocol="tcp"))
    client = socks5.open_to(task, server)

    gateway.cli("task", "end", task.id)

    assert client.read_until_closed() == b""
    assert_fields(task.record(), via="socks5", reason="task_ended")


# Who is asking

@pytest.mark.parametrize("user, password, source", [
    ("{id}", "wrong", None), ("other", "{token}", None), ("{id}", "", None), ("", "", None),
    ("{id}:{token}", "", None), ("{id}", "{placeholder}", None), ("{id}", "wrong", SOURCE),
])
def test_a_wrong_login_fails_at_the_login(gateway, origins, user, password, source):
    api = origins.https()
    task = gateway.allow(api.rule(secret="api"), secrets=SECRETS)
    gateway.create_task("--source", SOURCE)
    values = {"id": task.id, "token": task.token, "placeholder": task.env["KEY"]}
    client = gateway.client(source=source)

    client.send(greeting(NO_LOGIN, LOGIN) + login(user.format(**values), password.format(**values))
                + request(api.name, api.port))

    record = assert_ends(client, socks5.LOGIN_CHOSEN + socks5.LOGIN_BAD, gateway, "no_task", api)
    assert task.id not in str(record) and task.token not in str(record)


@pytest.mark.parametrize("method, source", [(NO_LOGIN, None), (socks5.GSSAPI, SOURCE)])
def test_no_other_method_will_do(gateway, origins, method, source):
    api = origins.http()
    gateway.allow(api.rule())
    gateway.create_task("--source", SOURCE)
    client = gateway.client(source=source)

    client.send(greeting(method) + request(api.name, api.port))

    assert_ends(client, socks5.NOTHING_CHOSEN, gateway, "no_task", api)


@pytest.mark.parametrize("opening, answer", [
    (greeting(NO_LOGIN), socks5.NO_LOGIN_CHOSEN),
    (greeting(NO_LOGIN, LOGIN) + login("root", ""), socks5.LOGIN_CHOSEN + socks5.LOGIN_GOOD),
], ids=["none", "empty"])
def test_a_source_needs_no_login(gateway, origins, opening, answer):
    api = origins.http()
    gateway.allow(api.rule())
    task = gateway.create_task("--source", SOURCE)
    client = gateway.client(source=SOURCE)

    client.send(opening)

    assert client.read_exactly(len(answer)) == answer
    assert socks5.connect(client, api).get("/").status == 200
    assert_fields(task.record(), via="socks5", outcome="ok")


def test_a_login_outranks_a_source(gateway, origins):
    api = origins.http()
    task = gateway.allow(api.rule())
    gateway.create_task("--source", SOURCE)

    socks5.connect(socks5.log_in(task, gateway.client(source=SOURCE)), api).get("/")

    assert_fields(gateway.record(), task=task.id, outcome="ok")


def test_an_ended_task_is_refused_as_such(gateway, origins):
    api = origins.http()
    task = gateway.allow(api.rule())
    gateway.cli("task", "end", task.id)
    client = gateway.client()

    client.send(handshake(task, api))

    assert_ends(client, ACCEPTED[:4] + reply(socks5.NOT_ALLOWED), gateway, "task_ended", api,
                task=task.id)


def test_a_connection_counts_against_its_task_from_the_login(gateway, origins):
    api = origins.http()
    task = gateway.allow(api.rule(), policy_limits={"connections": 1})
    socks5.log_in(task)
    client = socks5.log_in(task)

    client.send(request(api.name, api.port))

    assert client.read_to_end() == reply(socks5.NOT_ALLOWED)
    assert_fields(task.record(), reason="rate_limited")
    api.assert_never_dialled()


# What is asked for

@pytest.mark.parametrize("name, reason", [
    ("other.example", "not_allowed"), ("bad.test", "denied_by_rule"),
    ("BAD.Test.", "denied_by_rule"), ("bücher.test", "denied_by_rule"),
])
def test_a_refused_name_is_not_looked_up(gateway, origins, dns, name, reason):
    api = origins.http()
    task = gateway.allow(api.rule(host=f"*.test:{api.port}"),
                         deny=["bad.test", "xn--bcher-kva.test"])
    client = socks5.log_in(task)

    client.send(request(name, api.port) + b"GET / HTTP/1.0\r\n\r\n")

    assert_ends(client, reply(socks5.NOT_ALLOWED), gateway, reason, api, task=task.id)
    assert dns.questions == []


@pytest.mark.parametrize("name, code, reason", [
    ("absent.test", socks5.HOST_UNREACHABLE, "dns_failed"),
    ("closed.test", socks5.CONNECTION_REFUSED, "connect_failed"),
    ("private.test", socks5.NOT_ALLOWED, "address_refused"),
])
def test_a_failure_gets_the_nearest_reply(gateway, dns, closed_port, name, code, reason):
    dns.set("closed.test", "127.0.0.1")
    dns.set("private.test", "127.0.0.2")
    task = gateway.allow({"host": "*.test:*", "protocol": "tcp", "addresses": ["127.0.0.1"]})
    client = socks5.log_in(task)

    client.send(request(name, int(closed_port.split(":")[1])))

    assert_ends(client, reply(code), gateway, reason, task=task.id, host=name)


@pytest.mark.parametrize("name", ["api.test:80", "api.test\0.x", "[api.test]", "127.1", ""])
def test_a_malformed_name_becomes_no_other(gateway, origins, dns, name):
    api = origins.http()
    task = gateway.allow(api.rule(host="*:*", protocol="tcp"))
    client = socks5.log_in(task)

    client.send(request(name, api.port))

    assert_ends(client, reply(socks5.FAILURE), gateway, "bad_request", api, task=task.id, host=None)
    assert dns.questions == []


def test_the_server_name_must_agree(gateway, origins):
    api, other = origins.https(), origins.https("other.test")
    task = gateway.allow(api.rule(), other.rule())
    client = socks5.connect(socks5.log_in(task), api)

    with pytest.raises(OSError):
        client.start_tls("other.test")

    assert_fields(task.record(), via="socks5", reason="host_mismatch")
    api.assert_never_dialled()
    other.assert_never_dialled()


# What is not SOCKS5, or not served

@pytest.mark.parametrize("message, code", [
    (request("api.test", 80, socks5.BIND), socks5.BAD_COMMAND),
    (request("api.test", 80, socks5.UDP_ASSOCIATE), socks5.BAD_COMMAND),
    (b"\x05\x01\x00\x02", socks5.BAD_ADDRESS_TYPE),
    (b"\x05\x01\x01\x01", socks5.FAILURE),
    (request("api.test", 0), socks5.FAILURE),
    (b"GET / HTTP/1.1\r\n", socks5.FAILURE),
])
def test_a_request_that_cannot_be_served_is_on_the_tasks_record(gateway, message, code):
    task = gateway.allow("api.test")
    client = socks5.log_in(task)

    client.send(message)

    assert_ends(client, reply(code), gateway, "bad_request", task=task.id)


@pytest.mark.parametrize("opening, answer", [
    (b"\x04\x01" + struct.pack(">H", 80) + socket.inet_aton("127.0.0.1") + b"me\0",
     b"\0\x5b" + bytes(6)),
    (greeting(), socks5.NOTHING_CHOSEN),
    (greeting(LOGIN) + request("api.test", 80), socks5.LOGIN_CHOSEN + socks5.LOGIN_BAD),
], ids=["socks4", "no methods", "login left out"])
def test_a_malformed_opening_gets_its_own_error(gateway, opening, answer):
    gateway.allow("api.test")
    client = gateway.client()

    client.send(opening)

    assert_ends(client, answer, gateway, "bad_request", task=None)


@pytest.mark.parametrize("reason", ["bad_request", "client_closed"])
def test_an_unfinished_handshake_is_on_record(gateway, reason):
    timeout = "100ms" if reason == "bad_request" else "1h"
    gateway.allow("api.test", limits={"handshake_timeout": timeout, "head_timeout": "1h"})
    client = gateway.client()

    client.send(greeting(LOGIN) + b"\x01\x05ab")
    if reason == "client_closed":
        client.half_close()

    assert_ends(client, socks5.LOGIN_CHOSEN + socks5.LOGIN_BAD, gateway, reason)


def test_a_handshake_that_the_stop_cuts_short_is_on_record(gateway):
    task = gateway.allow("api.test")
    socks5.log_in(task)

    [record] = gateway.final_records()

    assert_fields(record, task=task.id, via="socks5", reason="gateway_stopped")


def test_an_upload_whose_tls_to_the_gateway_is_cut_does_not_end_cleanly(gateway, origins):
    def script(peer):
        peer.send(peer.read_exactly(4))
        with pytest.raises(Aborted):
            peer.read_to_end()

    server = origins.http(script=script)
    task = gateway.allow(server.rule(protocol="tcp"))
    client = gateway.client()
    client.start_tls("127.0.0.1")
    socks5.connect(socks5.log_in(task, client), server).send(b"half")
    assert client.read_exactly(4) == b"half"

    client.drop()

    assert task.record()["outcome"] == "client_closed"
