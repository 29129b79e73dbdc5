"""Upstream connections are reused within a task, and only what is safe is sent twice."""

import socket

import pytest
from harness import PATIENCE, assert_fields, assert_refused, format_response


def test_a_connection_serves_one_task_only(main_way):
    main_way.start(workers=1)
    other = main_way.gateway.create_task()

    for task in (main_way.task, other) * 2:
        assert task.request(main_way.origin, path=f"/{task.id}").status == 200

    assert [[request.target for request in peer.requests] for peer in main_way.origin.connections
            ] == [[f"/{main_way.task.id}"] * 2, [f"/{other.id}"] * 2]


def test_a_connection_serves_one_name_and_one_scheme_only(gateway, origins, dns):
    api = origins.http("api.test")
    dns.set("twin.test", api.address)
    twin = f"twin.test:{api.port}"
    task = gateway.allow(api.rule(), api.rule(host=twin), workers=1)
    client = task.client()

    assert client.get(api.url()).status == client.get(f"http://{twin}/").status == 200

    assert [len(peer.requests) for peer in api.connections] == [1, 1]


def test_a_cleartext_connection_is_not_used_for_https(gateway, origins):
    def script(peer):
        if peer.read(1) == b"G":
            peer.read_through(b"\r\n\r\n")
            peer.respond()
            peer.read_until_closed()
    api = origins.http("api.test", script=script)
    task = gateway.allow(api.rule())
    client = task.client()
    assert client.get(api.url()).status == 200

    assert_refused(client.get(f"https://{api.authority}/private"), "tls_failed", task)
    assert b"/private" not in api.received


def test_a_reused_connections_address_is_judged_again(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(paths=["/a"]), {"host": api.authority, "paths": ["/b"]})
    client = task.open(api)
    assert client.get("/a").status == 200

    assert_refused(client.get("/b"), "address_refused", task, address=api.address)
    assert [request.target for request in api.requests] == ["/a"]


@pytest.mark.parametrize("ending", ["close", "reset", "drop"])
def test_a_request_succeeds_after_the_upstream_closed_an_idle_connection(main_way, ending):
    def script(peer):
        peer.read_request()
        peer.respond()
        main_way.task.records(len(main_way.origin.requests))
        getattr(peer, ending)()
    client = main_way.start(script=script)

    for number in range(2):
        assert client.request("POST", main_way.target(), body=b"once").status == 200
        assert main_way.origin.connections[number].finished.wait(PATIENCE)

    assert len(main_way.origin.requests) == 2


def hang_up_on_second_request(peer):
    peer.read_request()
    peer.respond()
    peer.read_request()


def test_a_safe_request_is_replayed_once_on_a_new_connection(main_way):
    client = main_way.start(script=hang_up_on_second_request)

    assert [client.get(main_way.target(path)).status for path in ("/1", "/2")] == [200, 200]

    assert [request.target for request in main_way.origin.requests] == ["/1", "/2", "/2"]
    assert [record["outcome"] for record in main_way.task.records(2)] == ["ok", "ok"]


@pytest.mark.parametrize("method, body", [("POST", b"x"), ("POST", None), ("DELETE", None),
                                          ("GET", b"x")])
def test_any_other_request_is_never_sent_twice(main_way, method, body):
    client = main_way.start(script=hang_up_on_second_request)
    client.get(main_way.target())

    response = client.request(method, main_way.target(), body=body)

    assert_refused(response, "bad_response", main_way.task)
    assert len(main_way.origin.requests) == 2


def test_a_request_that_was_partly_answered_is_not_replayed(main_way):
    def script(peer):
        hang_up_on_second_request(peer)
        peer.send(b"HTTP/1.1 2")
    client = main_way.start(script=script)
    client.get(main_way.target())

    assert_refused(client.get(main_way.target()), "bad_response", main_way.task)
    assert len(main_way.origin.connections) == 1


def test_bytes_that_nobody_asked_for_never_become_a_response(main_way):
    def handler(peer, request):
        peer.send(format_response(body=request.target.encode()) + format_response(body=b"stray"))
    client = main_way.start(handler)

    assert [client.get(main_way.target(path)).body for path in ("/1", "/2")] == [b"/1", b"/2"]


def test_an_idle_connection_is_closed_in_time(main_way):
    main_way.start(limits={"pool_timeout": "100ms"}).get(main_way.target())

    [peer] = main_way.origin.connections
    assert peer.finished.wait(PATIENCE)
    assert peer.error is None


def test_an_idle_connection_is_closed_when_its_task_ends(main_way):
    main_way.start(limits={"pool_timeout": "1h"}).get(main_way.target())

    main_way.gateway.cli("task", "end", main_way.task.id)

    assert main_way.origin.connections[0].finished.wait(PATIENCE)


def test_a_closed_port_is_reported(gateway, closed_port):
    task = gateway.allow(closed_port)

    response = task.client().get(f"https://{closed_port}/")

    record = assert_refused(response, "connect_failed", task, address="127.0.0.1")
    assert "refused" in record["detail"]


@pytest.fixture
def black_hole():
    """Makes a loopback port that drops connection attempts, because its backlog is full."""
    sockets = []

    def make(address, port=0):
        sockets.append(socket.create_server((address, port), backlog=0))
        endpoint = sockets[-1].getsockname()
        sockets.append(socket.create_connection(endpoint))
        return endpoint[1]
    yield make
    for made in sockets:
        made.close()


def test_an_address_that_never_answers_times_out(gateway, black_hole):
    authority = f"127.0.0.1:{black_hole('127.0.0.1')}"
    task = gateway.allow(authority, limits={"connect_timeout": "200ms"})

    assert_refused(task.client().get(f"http://{authority}/"), "timeout", task)


def test_a_silent_address_does_not_hold_up_the_next(gateway, origins, black_hole):
    api = origins.https("api.test")
    black_hole("127.0.0.2", api.port)
    task = gateway.allow(api.rule(addresses=["127.0.0.0/8"]), limits={"connect_timeout": "1h"},
                         upstream={"hosts": {"api.test": ["127.0.0.2", api.address]}})

    assert task.request(api).status == 200
    assert_fields(task.record(), address=api.address)


def test_an_upstream_that_never_finishes_tls_times_out(gateway, origins):
    api = origins.http("api.test", script=lambda peer: peer.read_until_closed())
    task = gateway.allow(api.rule(), limits={"handshake_timeout": "200ms"})

    assert_refused(task.client().get(f"https://{api.authority}/"), "timeout", task)


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_a_body_that_a_server_may_ignore_cannot_become_a_request(main_way, method):
    def script(peer):  # as many simple servers do: no body is read, but "close" is obeyed
        while request := peer.read_head():
            peer.respond()
            if request.get("Connection") == "close":
                return
    client = main_way.start(script=script)

    client.request(method, main_way.target("/a"), body=b"DELETE /b HTTP/1.1\r\nHost: x\r\n\r\n")

    assert main_way.origin.connections[0].finished.wait(PATIENCE)
    assert [request.target for request in main_way.origin.requests] == ["/a"]


def test_a_204_that_promises_a_body_ends_its_connection(main_way):
    client = main_way.start(lambda peer, request: peer.respond(204, {"Content-Length": 50}, None))

    responses = [client.get(main_way.target()) for _ in range(2)]

    assert [(response.status, response.fields) for response in responses] == [(204, [])] * 2
    assert len(main_way.origin.connections) == 2
