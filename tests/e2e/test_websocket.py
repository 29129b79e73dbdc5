"""A WebSocket's handshake is a request like any other, and then its frames pass, checked."""

import queue
import random
import threading

import pytest

from harness import (API_KEY, API_KEY_SOURCE, PATIENCE, Aborted, assert_fields, assert_refused,
                     format_response, reply)
from harness import websocket as ws
from harness.websocket import Frame

SECRETS = {"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"], "env": "KEY"}}
HELLO = Frame(ws.TEXT, b"hello")
PROTOCOL_ERROR = 1002

# What may pass first, and the frame that may not.
BAD_FRAMES = {
    "a reserved data opcode": ([], Frame(0x3, b"bad")),
    "a reserved control opcode": ([], Frame(0xB, b"bad")),
    "a bit of no extension": ([], Frame(ws.TEXT, b"bad", ws.FIN | ws.RSV1)),
    "another such bit": ([], Frame(ws.TEXT, b"bad", ws.FIN | ws.RSV3)),
    "a long control frame": ([], Frame(ws.PING, b"bad" * 42)),
    "a fragmented control frame": ([], Frame(ws.PING, b"bad", bits=0)),
    "a continuation of nothing": ([HELLO], Frame(ws.CONTINUATION, b"bad")),
    "a message in a message": ([Frame(ws.TEXT, b"one", bits=0)], Frame(ws.TEXT, b"bad")),
}


def bad_frames(masked):
    """Each name, with the bytes that may pass and those that may not."""
    for name, (before, bad) in BAD_FRAMES.items():
        yield name, b"".join(one.encode(masked) for one in before), bad.encode(masked)
    yield "the wrong masking", b"", HELLO.encode(not masked)
    yield "a negative length", b"", bytes([0x82, 0x7F | masked << 7]) + b"\x80" + bytes(11)


def connect(way, handler=ws.echo, **config):
    client = way.start(handler, **config)
    assert ws.upgrade(client, way.target()).status == 101
    return client


def assert_echoed(client, frame):
    client.send(frame.encode(masked=True))
    assert ws.read_frame(client, masked=False) == frame


def say_goodbye(client):
    assert_echoed(client, ws.close())
    assert client.read() == b""
    client.close()


def test_a_conversation_passes_and_leaves_one_record(way):
    agreed = {"Sec-WebSocket-Protocol": "chat", "X-Session": "1"}
    client = way.start(lambda peer, request: ws.echo(peer, request, agreed))
    generator = random.Random(1)
    frames = [HELLO, Frame(ws.PING, b"p" * 125), Frame(ws.TEXT, b"caf\xc3", bits=0),
              Frame(ws.PONG), Frame(ws.CONTINUATION, b"", bits=0), Frame(ws.CONTINUATION, b"\xa9"),
              *(Frame(ws.BINARY, generator.randbytes(size))
                for size in (0, 125, 126, 65535, 65536, 300_000))]

    response = ws.upgrade(client, way.target("/chat?room=1"), {"Sec-WebSocket-Protocol": "a, chat"})
    for frame in frames:
        assert_echoed(client, frame)
    say_goodbye(client)

    [request] = way.origin.requests
    assert (request.method, request.target) == ("GET", "/chat?room=1")
    assert dict(request.fields) == {"Host": way.origin.authority, **ws.OFFER,
                                    "Sec-WebSocket-Protocol": "a, chat"}
    assert (response.status, dict(response.fields)) == (101, {**ws.acceptance(request), **agreed})
    up, down = (sum(len(one.encode(masked)) for one in [*frames, ws.close()])
                for masked in (True, False))
    assert_fields(way.task.record(), kind="request", protocol="websocket", outcome="ok",
                  method="GET", path="/chat", status=101, bytes_up=up, bytes_down=down)
    assert len(way.gateway.final_records()) == 1


def test_the_handshake_is_judged_screened_and_injected(gateway, origins):
    api = origins.https(handler=ws.echo)
    task = gateway.allow(api.rule(methods=["GET"], paths=["/realtime"], secret="api"),
                         secrets=SECRETS)
    client = task.open(api)

    for reason, path, fields in [
            ("not_allowed", "/other", {}),
            ("host_mismatch", "/realtime", {"Host": "other.test"}),
            ("foreign_credential", "/realtime", {"Authorization": "Bearer theirs"}),
            ("foreign_credential", "/realtime",
             {"Sec-WebSocket-Protocol": "realtime, openai-insecure-api-key.theirs"})]:
        assert_refused(ws.upgrade(task.open(api), path, fields), reason, task, api)
    response = ws.upgrade(client, "/realtime", {"Authorization": f"Bearer {task.env['KEY']}"})

    assert (response.status, api.requests[0].get("Authorization")) == (101, f"Bearer {API_KEY}")
    say_goodbye(client)
    assert_fields(task.record(status=101), secret="api", outcome="ok")


def test_a_handshake_may_be_spelled_as_browsers_do(main_way):
    client = main_way.start(ws.echo)
    fields = {**ws.OFFER, "Upgrade": "WebSocket", "Connection": "keep-alive, upgrade"}

    assert client.get(main_way.target(), fields).status == 101

    assert_echoed(client, HELLO)


def test_an_upstream_that_has_http2_is_asked_over_http1(gateway, origins):
    api = origins.h2(handler=lambda peer, request: (
        ws.echo if request.target == "/socket" else reply())(peer, request))
    client = gateway.allow(api.rule()).open(api)
    assert client.get("/").status == 200

    assert ws.upgrade(client, "/socket").status == 101

    assert_echoed(client, HELLO)
    assert [request.version for request in api.requests] == ["HTTP/2", "HTTP/1.1"]


def test_frames_may_come_with_either_head_and_be_cut_anywhere(main_way):
    frame, cuts = Frame(ws.BINARY, bytes(range(200))), range(1, 10)

    def handler(peer, request):
        peer.send(format_response(101, ws.acceptance(request)) + HELLO.encode(masked=False))
        while not peer.at_end():
            peer.send(ws.read_frame(peer, masked=True).encode(masked=False))
    client = main_way.start(handler)
    hello, data = HELLO.encode(masked=True), frame.encode(masked=True)

    client.send(client.format("GET", main_way.target(), ws.OFFER) + hello)
    assert client.read_response().status == 101
    assert [ws.read_frame(client, masked=False) for _ in range(2)] == [HELLO, HELLO]
    for cut in cuts:
        client.send(hello + data[:cut])
        assert ws.read_frame(client, masked=False) == HELLO  # so the gateway has read to the cut
        client.send(data[cut:])
        assert ws.read_frame(client, masked=False) == frame


def test_a_frame_passes_before_it_is_whole(main_way):
    def handler(peer, request):
        ws.accept(peer, request)
        peer.send(start)
        peer.read_to_end()
    start = b"\x82\x7f" + (1 << 40).to_bytes(8, "big") + b"the start of a terabyte"

    assert connect(main_way, handler).read_exactly(len(start)) == start


def test_compression_that_was_agreed_on_passes(main_way):
    agreed = {"Sec-WebSocket-Extensions": "permessage-deflate"}
    client = main_way.start(lambda peer, request: ws.echo(peer, request, agreed))

    assert ws.upgrade(client, main_way.target(), agreed).get("Sec-WebSocket-Extensions")

    assert_echoed(client, Frame(ws.TEXT, b"\xf2\x48\xcd\xc9\xc9\x07\x00", ws.FIN | ws.RSV1))


def test_a_declined_handshake_leaves_an_ordinary_connection(main_way):
    client = main_way.start(reply(426, {"Sec-WebSocket-Version": "13"}, b"no"),
                            deny=[{"host": "api.test", "paths": ["/admin"]}])
    hidden = client.format("GET", main_way.target("/admin"))

    client.send(client.format("GET", main_way.target(), ws.OFFER) + hidden)

    response = client.read_response()
    assert (response.status, response.body) == (426, b"no")
    assert_refused(client.read_response(), "denied_by_rule", main_way.task)
    assert client.get(main_way.target()).status == 426
    assert b"/admin" not in main_way.origin.received
    assert [one["outcome"] for one in main_way.gateway.final_records()] == ["ok", "denied", "ok"]


def test_a_101_that_does_not_answer_the_handshake_is_a_502(main_way):
    right = ws.accept_value(ws.KEY)
    answers = [ws.UPGRADE, {**ws.UPGRADE, "Sec-WebSocket-Accept": ws.accept_value("other")},
               {**ws.UPGRADE, "Sec-WebSocket-Accept": right.lower()},
               {"Connection": "Upgrade", "Sec-WebSocket-Accept": right},
               {"Connection": "Upgrade", "Upgrade": "h2c", "Sec-WebSocket-Accept": right}]
    main_way.start(lambda peer, request: peer.respond(101, answers[int(request.target[1:])], None))

    for index in range(len(answers)):
        client = main_way.client()
        client.send(client.format("GET", main_way.target(f"/{index}"), ws.OFFER) + b"\x81early")

        assert_refused(client.read_response(), "bad_response", main_way.task)
    assert b"early" not in main_way.origin.received


def test_no_other_upgrade_is_passed_on(main_way):
    client = main_way.start()
    cases = [("GET", {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c",
                      "HTTP2-Settings": "AAMAAABk"}, None),
             ("GET", {**ws.OFFER, "Upgrade": "SPDY/3.1"}, None),
             ("GET", {**ws.OFFER, "Upgrade": "websockets"}, None),
             ("GET", {**ws.OFFER, "Connection": "keep-alive"}, None),
             ("POST", ws.OFFER, None),
             ("GET", ws.OFFER, b"a body")]

    for method, fields, body in cases:
        assert client.request(method, main_way.target(), fields, body).status == 200

        request = main_way.origin.requests[-1]
        assert (request.get("Upgrade"), request.get("HTTP2-Settings")) == (None, None), request
        assert "upgrade" not in (request.get("Connection") or "").lower()
    assert len(main_way.task.records(len(cases), protocol=None)) == len(cases)


def test_another_protocol_cannot_ride_along_with_websocket(main_way):
    client = main_way.start()

    client.get(main_way.target(), {**ws.OFFER, "Upgrade": "h2c, websocket"})
    client.get(main_way.target(), [*ws.OFFER.items(), ("Upgrade", "h2c")])

    assert len(main_way.origin.requests) == 2 and b"h2c" not in main_way.origin.received


def test_a_101_that_was_not_asked_for_is_a_502(main_way):
    client = main_way.start(ws.accept)

    response = client.get(main_way.target(), {**ws.OFFER, "Upgrade": "other"})

    assert_refused(response, "bad_response", main_way.task)


def test_a_clients_malformed_frame_gets_a_close_and_never_leaves(main_way):
    arrived = queue.Queue()
    main_way.start(lambda peer, request: (
        ws.accept(peer, request), arrived.put(peer.read_until_closed()), peer.close()))
    request = ("an http request", b"", b"GET /smuggled HTTP/1.1\r\nHost: api.test\r\n\r\n")

    for index, (name, good, bad) in enumerate([*bad_frames(masked=True), request]):
        client = main_way.client()
        assert ws.upgrade(client, main_way.target(f"/{index}")).status == 101
        client.send(good + bad)

        assert ws.read_frame(client, masked=False).close_code == PROTOCOL_ERROR, name
        assert client.read_until_closed() == b""
        seen = arrived.get(timeout=PATIENCE)
        assert good.startswith(seen) or seen.removeprefix(good)[0] == ws.FIN | ws.CLOSE, name
        assert_fields(main_way.task.record(path=f"/{index}"), outcome="denied", status=101,
                      reason="bad_request", protocol="websocket")


def test_an_upstreams_malformed_frame_never_reaches_the_client(main_way):
    cases = list(bad_frames(masked=False))

    def handler(peer, request):
        ws.accept(peer, request)
        peer.send(b"".join(cases[int(request.target[1:])][1:]))
        peer.read_to_end()
    main_way.start(handler)

    for index, (name, good, _) in enumerate(cases):
        client = main_way.client()
        assert ws.upgrade(client, main_way.target(f"/{index}")).status == 101

        assert client.read_exactly(len(good)) == good, name
        assert ws.read_frame(client, masked=False).close_code == PROTOCOL_ERROR, name
        assert client.read_until_closed() == b""
        assert_fields(main_way.task.record(path=f"/{index}"), outcome="upstream_error",
                      reason="bad_response", status=101)


def test_the_gateways_close_is_never_written_into_the_middle_of_a_frame(main_way):
    start = Frame(ws.BINARY, bytes(100)).encode(masked=False)[:50]
    client = connect(main_way, lambda peer, request: (
        ws.accept(peer, request), peer.send(start), peer.read_to_end()))
    assert client.read_exactly(len(start)) == start

    client.send(HELLO.encode(masked=False))

    assert client.read_until_closed() == b""
    assert_fields(main_way.task.record(), reason="bad_request")


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_reader_that_stops_holds_the_sender_back(main_way, direction):
    most, sent, done = 1 << 28, queue.Queue(), threading.Event()
    piece = Frame(ws.BINARY, bytes(65536)).encode(masked=direction == "up")

    def handler(peer, request):
        ws.accept(peer, request)
        if direction == "down":
            sent.put(peer.send_until_blocked(piece, most))
        assert done.wait(PATIENCE)
        peer.reset()
    client = connect(main_way, handler)

    if direction == "up":
        sent.put(client.send_until_blocked(piece, most))

    assert 0 < sent.get(timeout=PATIENCE) < most
    done.set()


def test_a_silent_socket_outlives_every_timeout(gateway, origins):
    api = origins.https(handler=ws.echo)
    names = "head handshake connect resolve response idle pool".split()
    task = gateway.allow(api.rule(), limits={f"{name}_timeout": "2s" for name in names})
    client = task.open(api)
    assert ws.upgrade(client, "/").status == 101

    # The gateway's closing of a later, idle connection shows that the time has passed.
    assert task.client().read() == b""

    assert_echoed(client, HELLO)


def test_the_connection_of_a_finished_socket_is_not_pooled(main_way):
    def handler(peer, request):
        if not request.get("Upgrade"):
            return peer.respond()
        ws.accept(peer, request)
        peer.send(ws.read_frame(peer, masked=True).encode(masked=False))
    client = connect(main_way, handler, workers=1)
    assert_echoed(client, ws.close())
    client.close()
    main_way.task.record()

    assert main_way.client().get(main_way.target()).status == 200

    assert [len(peer.requests) for peer in main_way.origin.connections] == [1, 1]


def test_an_upstream_that_resets_aborts_the_client(main_way):
    client = connect(main_way, lambda peer, request: (
        ws.accept(peer, request), peer.read(), peer.reset()))

    client.send(HELLO.encode(masked=True))

    with pytest.raises(Aborted):
        client.read()
    assert_fields(main_way.task.record(), outcome="upstream_error", status=101)


@pytest.mark.parametrize("ending, reason", [
    (lambda way, client: client.reset(), "client_closed"),
    (lambda way, client: way.gateway.cli("task", "end", way.task.id), "task_ended"),
    (lambda way, client: way.gateway.stop(), "gateway_stopped"),
], ids=["client", "task", "gateway"])
def test_any_other_end_aborts_both_sides_and_is_on_record(main_way, ending, reason):
    client = connect(main_way)
    assert_echoed(client, HELLO)

    ending(main_way, client)

    [peer] = main_way.origin.connections
    assert peer.finished.wait(PATIENCE) and isinstance(peer.error, Aborted)
    if reason != "client_closed":
        with pytest.raises(Aborted):
            client.read()
    assert_fields(main_way.task.record(), reason=reason, status=101, protocol="websocket")
