"""A connection's first bytes, and the PROXY protocol header of a balancer."""

import pytest

import socks5
from entrances import (BALANCER, LOCAL, SIGNATURE, UNSPECIFIED, listen, over_tls, proxy_header,
                       send_alone, trickle)
from harness import assert_fields, assert_refused

SANDBOX = "127.0.0.77"
LISTEN = listen(balancers=["127.0.0.4/31"])


def through_balancer(gateway, header, login=None):
    client = gateway.client(login, BALANCER)
    client.send(header)
    return client


@pytest.mark.parametrize("source, recorded", [
    (SANDBOX, f"{SANDBOX}:4711"), (f"::ffff:{SANDBOX}", f"{SANDBOX}:4711"), ("::1", "[::1]:4711"),
])
def test_a_balancers_header_gives_the_source(gateway, origins, source, recorded):
    api = origins.http()
    gateway.allow(api.rule(), listen=LISTEN)
    gateway.create_task("--source", BALANCER)
    task = gateway.create_task("--source", source)
    client = gateway.client(source=BALANCER)

    client.send(proxy_header(source, extensions=bytes(60000)) + client.format("GET", api.url()))

    assert client.read_response().body == b"ok"
    assert_fields(gateway.record(), task=task.id, client=recorded)


def test_the_header_may_be_split_anywhere(gateway, origins):
    api = origins.http()
    gateway.allow(api.rule(), listen=LISTEN)
    gateway.create_task("--source", SANDBOX)
    client = gateway.client(source=BALANCER)

    trickle(client, proxy_header(SANDBOX, extensions=b"\x04\0\0") + client.format("GET", api.url()))

    assert client.read_response().body == b"ok"


def test_every_layer_at_once(gateway, origins):
    api = origins.https()
    gateway.allow(api.rule(), listen=LISTEN)
    task = gateway.create_task("--source", SANDBOX)
    client = over_tls(through_balancer(gateway, proxy_header(SANDBOX)))

    client.send(socks5.greeting(socks5.NO_LOGIN))
    assert client.read_exactly(2) == socks5.NO_LOGIN_CHOSEN
    socks5.connect(client, api).start_tls(api.name)

    assert client.get("/").body == b"ok"
    assert_fields(task.record(), via="socks5", client=f"{SANDBOX}:4711")


@pytest.mark.parametrize("header", [
    proxy_header(SANDBOX, command=LOCAL), proxy_header(SANDBOX, family=UNSPECIFIED),
    proxy_header(BALANCER),
], ids=["local", "unspecified", "itself"])
def test_a_balancers_own_address_is_no_tasks(gateway, origins, header):
    api = origins.http()
    task = gateway.allow(api.rule(), listen=LISTEN)
    gateway.create_task("--source", BALANCER, "--source", SANDBOX)

    assert_refused(through_balancer(gateway, header).get(api.url()), "no_task", gateway, api)
    socks = through_balancer(gateway, header + socks5.greeting(socks5.NO_LOGIN))
    assert socks.read_to_end() == socks5.NOTHING_CHOSEN

    assert through_balancer(gateway, header, task.login).get(api.url()).status == 200
    assert task.record()["client"].startswith(f"{BALANCER}:")


@pytest.mark.parametrize("source, header, complaint", [
    (BALANCER, b"", "must begin with"),
    (BALANCER, b"PROXY TCP4 127.0.0.77 127.0.0.1 1 2\r\n", "version 2"),
    (BALANCER, proxy_header(SANDBOX, command=0x22), "unknown version or command"),
    (BALANCER, SIGNATURE + b"\x21\x11\0\0", "too short"),
    (BALANCER, proxy_header("127.0.0.4") + proxy_header(SANDBOX), "believed only"),
    ("127.0.0.6", proxy_header(SANDBOX), "believed only"),
], ids=["none", "version 1", "command", "short", "second", "not a balancer"])
def test_a_missing_wrong_or_unbidden_header_ends_the_connection(gateway, origins, source, header,
                                                                complaint):
    api = origins.http()
    task = gateway.allow(api.rule(), listen=LISTEN)
    gateway.create_task("--source", SANDBOX)
    client = task.client(source)

    client.send(header + client.format("GET", api.url()))

    assert client.read_until_closed() == b""
    [record] = gateway.final_records()
    assert_fields(record, kind="tunnel", reason="bad_request", task=None)
    assert complaint in record["detail"] and SANDBOX not in record["client"]
    api.assert_never_dialled()


def test_an_unfinished_header_is_not_awaited_for_long(gateway):
    gateway.allow("api.test", listen=LISTEN,
                  limits={"handshake_timeout": "100ms", "head_timeout": "1h"})

    assert through_balancer(gateway, proxy_header(SANDBOX)[:-1]).read_until_closed() == b""

    assert "handshake_timeout" in gateway.record(reason="bad_request")["detail"]


def test_health_checks_leave_no_record(gateway):
    gateway.allow("api.test", listen=LISTEN)
    for opening in [b"", proxy_header(SANDBOX, command=LOCAL), proxy_header(BALANCER)]:
        leaving, resetting = gateway.client(source=BALANCER), gateway.client(source=BALANCER)
        send_alone(resetting, opening)
        resetting.reset()
        leaving.send(opening)
        leaving.half_close()
        assert leaving.read_to_end() == b""
    secure = over_tls(through_balancer(gateway, proxy_header(SANDBOX, command=LOCAL)))
    secure.half_close()
    assert secure.read_to_end() == b""

    assert gateway.final_records() == []


@pytest.mark.parametrize("source, opening", [
    (None, b""), (None, b"\r\n"), (BALANCER, b""), (BALANCER, proxy_header(SANDBOX)),
], ids=["direct", "blank line", "balancer", "header alone"])
def test_a_silent_connection_is_closed_with_no_record(gateway, source, opening):
    gateway.allow("api.test", listen=LISTEN,
                  limits={"head_timeout": "300ms", "handshake_timeout": "1h"})
    client = gateway.client(source=source)

    client.send(opening)

    assert client.read_to_end() == b""
    assert gateway.final_records() == []


def test_blank_lines_are_not_taken_for_a_header(gateway, origins):
    api = origins.http()
    client = gateway.allow(api.rule()).client()

    trickle(client, b"\r\n\r\n\r\n")

    assert client.get(api.url()).body == b"ok"
