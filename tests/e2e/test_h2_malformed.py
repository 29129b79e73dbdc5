"""What breaks HTTP/2's rules gets the protocol's own error and a record, and goes no further."""

import pytest

from harness import PATIENCE, Code, Reset, Setting, assert_fields, assert_refused, wait_until
from harness import h2_frames as frames
from harness.h2_frames import frame
from pairings import abort_of, every_h2_client, every_h2_upstream, lower_trailers, pairings

SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: api.test\r\n\r\n"
STATUS = (":status", 200)

# Each is wrong whichever side sends it, while stream 1 is open and stream 9 is not.
BAD_FRAMES = {
    "data on stream 0": (frame(frames.DATA, 0, 0, b"x"), Code.PROTOCOL_ERROR),
    "data on an idle stream": (frame(frames.DATA, 0, 9, b"x"), Code.PROTOCOL_ERROR),
    "too much padding": (frame(frames.DATA, frames.PADDED, 1, b"\5x"), Code.PROTOCOL_ERROR),
    "too large": (frame(frames.HEADERS, 0, 1, bytes(frames.FRAME_SIZE + 1)), Code.FRAME_SIZE_ERROR),
    "headers on stream 0": (frames.headers(0, b"\x82"), Code.PROTOCOL_ERROR),
    "headers on an even stream": (frames.headers(2, b"\x82"), Code.PROTOCOL_ERROR),
    "an index beyond the table": (frames.headers(1, b"\xff\x7f", True), Code.COMPRESSION_ERROR),
    "a stray continuation": (frame(frames.CONTINUATION, frames.END_HEADERS, 1),
                             Code.PROTOCOL_ERROR),
    "a ping in a block": (frame(frames.HEADERS, frames.END_STREAM, 1)
                          + frame(frames.PING, payload=bytes(8)), Code.PROTOCOL_ERROR),
    "a short ping": (frame(frames.PING, payload=bytes(7)), Code.FRAME_SIZE_ERROR),
    "a short reset": (frame(frames.RST_STREAM, 0, 1, bytes(3)), Code.FRAME_SIZE_ERROR),
    "a reset of an idle stream": (frames.rst_stream(9, Code.CANCEL), Code.PROTOCOL_ERROR),
    "short settings": (frame(frames.SETTINGS, payload=bytes(5)), Code.FRAME_SIZE_ERROR),
    "a tiny frame size": (frames.settings({Setting.MAX_FRAME_SIZE: 1}), Code.PROTOCOL_ERROR),
    "a huge first window": (frames.settings({Setting.INITIAL_WINDOW_SIZE: 1 << 31}),
                            Code.FLOW_CONTROL_ERROR),
    "an update of nothing": (frames.window_update(0, 0), Code.PROTOCOL_ERROR),
    "a window that overflows": (frames.window_update(0, frames.LARGEST_WINDOW),
                                Code.FLOW_CONTROL_ERROR),
    "a push": (frame(frames.PUSH_PROMISE, frames.END_HEADERS, 1, b"\0\0\0\2\x82"),
               Code.PROTOCOL_ERROR),
}

BAD_FIELDS = [
    [("X-Upper", "1")], [("", "1")], [("x y", "1")], [("x:y", "1")], [("x\r\ny", "1")],
    [("x\xe9", "1")], [("x", "1\r\nx-smuggled: 1")], [("x", "1\n")], [("x", "1\r2")],
    [("x", "1\x002")], [("x", "1\x012")],
    [("connection", "close")], [("keep-alive", "1")], [("proxy-connection", "close")],
    [("upgrade", "websocket")], [("transfer-encoding", "chunked")],
    [("content-length", "0"), ("content-length", "1")], [("content-length", "-1")],
    [("content-length", "+0")], [("content-length", "0, 0")], [("content-length", "")],
    [("content-length", "9" * 30)], [("content-length", "5")], [(":unknown", "1")],
]


def bad_request_heads(client):
    usual, authority = client.head(), client.wire.authority
    yield from ([*usual, *fields] for fields in BAD_FIELDS)
    yield from ([*usual, one] for one in [*usual, STATUS, ("te", "gzip")])
    yield [*usual[:3], ("x", "1"), usual[3]]
    yield [*usual, ("host", authority), ("host", authority)]
    yield client.head("CONNECT", "/", {":protocol": "websocket"})
    for name, values in {
        ":method": [None, "", "GET /smuggled HTTP/1.1\r\nx:", "GET /smuggled", "G\xc9T"],
        ":scheme": [None, "", "https://other.test/?"],
        ":authority": [None, "", f"me@{authority}", f"{authority}/x", f"{authority}\r\nx: 1",
                       f"{authority} other.test", "[api.test]", "api.test\0.other.test"],
        ":path": [None, "", "x", "*", "@other.test/", "https://other.test/", "/a b", "/a\tb",
                  "/a#b", "/a\x7f", "/a\0", f"/ HTTP/1.1\r\nHost: api.test\r\n\r\n{SMUGGLED}"],
    }.items():
        yield from (client.head(fields={name: value}) for value in values)


def assert_rejected(stream):
    """The answer to a malformed request is a 400, or a reset that says so."""
    try:
        assert stream.read_response().status == 400
    except Reset as reset:
        assert reset.code == Code.PROTOCOL_ERROR


def assert_only_next_was_whole(route):
    """Call it once the gateway has stopped."""
    if route.pairing.h2_upstream:
        assert [one.head.target for one in route.origin.streams if one.peer_ended] == ["/next"]
    else:
        assert all(peer.finished.wait(PATIENCE) for peer in route.origin.connections)
    assert "/smuggled" not in [request.target for request in route.origin.requests]


def test_a_clients_bad_frame_ends_its_connection_and_no_other(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(), workers=1)
    bystander = task.open_h2(api).begin("PUT", "/bystander")

    for count, (name, (data, code)) in enumerate(BAD_FRAMES.items(), 1):
        client = task.open_h2(api)
        client.begin("PUT")
        client.send(data)

        assert client.wait_until_closed() == code, name
        assert_fields(task.records(count, kind="tunnel")[-1], outcome="denied",
                      reason="bad_request", host="api.test")

    bystander.end()
    assert bystander.read_response().status == 200
    assert len(gateway.final_records()) == 2 * len(BAD_FRAMES) + 1
    assert [one.head.target for one in api.streams if one.peer_ended] == ["/bystander"]


def test_an_upstreams_bad_frame_ends_its_connection_but_not_the_clients(gateway, origins):
    names = list(BAD_FRAMES)
    api = origins.h2(handler=lambda stream, request: stream.connection.send(
        BAD_FRAMES[names[int(request.target[1:])]][0]))
    task = gateway.allow(api.rule())
    client = task.open_h2(api)

    for index, name in enumerate(names):
        assert_refused(client.request("POST", f"/{index}"), "bad_response", task)
        assert api.sessions[index].wait_until_closed() == BAD_FRAMES[name][1], name

    assert len(gateway.final_records()) == len(api.requests) == len(names)


def test_data_beyond_the_window_is_a_flow_control_error(gateway, origins):
    api = origins.h2(script=lambda stream: None)
    task = gateway.allow(api.rule())
    client = task.open_h2(api)
    stream = client.begin("PUT")
    stream.send_until_blocked()

    client.send_if_open(frame(frames.DATA, 0, stream.id, bytes(frames.FRAME_SIZE)) * 4)

    abort = abort_of(stream.read_response)
    code = abort.code if isinstance(abort, Reset) else client.wait_until_closed()
    assert code == Code.FLOW_CONTROL_ERROR
    assert task.records(reason="bad_request")


@pairings("h2-h1", "h2c-h2c")
def test_a_malformed_request_costs_its_stream_and_never_leaves(gateway, origins, pairing):
    route = pairing.start(gateway, origins)
    heads = list(bad_request_heads(route.client))

    for head in heads:
        print(head)
        stream = route.client.new_stream()
        stream.send_fields(head, end=True)
        assert_rejected(stream)

    route.origin.assert_never_dialled()
    assert route.client.get("/next").status == 200
    assert [one.get("reason") for one in gateway.final_records()] == [
        *["bad_request"] * len(heads), None]


@every_h2_client
def test_a_body_that_belies_its_length_never_completes(gateway, origins, pairing):
    route = pairing.start(gateway, origins)
    cases = [(0, [SMUGGLED]), (4, ["data" + SMUGGLED]), (4, ["da", "ta" + SMUGGLED]), (9, ["data"])]

    for count, (length, pieces) in enumerate(cases, 1):
        stream = route.begin("POST", "/", {"content-length": length})
        route.client.send(b"".join(frame(frames.DATA, 0, stream.id, one.encode()) for one in pieces)
                          + frame(frames.DATA, frames.END_STREAM, stream.id))

        assert_rejected(stream)
        route.task.records(count, reason="bad_request")

    route.finish()
    assert_only_next_was_whole(route)
    assert b"smuggled" not in route.origin.received


@every_h2_client
def test_data_after_a_whole_body_is_no_second_request(gateway, origins, pairing):
    route = pairing.start(gateway, origins, script=lambda far, request: far.read_body(request))
    stream = route.begin("POST", "/", {"content-length": 4})
    stream.send_data(b"data")
    wait_until(lambda: route.origin.requests, "the request")

    stream.send_data(SMUGGLED.encode(), end=True)

    assert_rejected(stream)
    assert_fields(route.task.record(), reason="bad_request")
    route.finish()
    assert_only_next_was_whole(route)
    assert b"smuggled" not in route.origin.received


@pairings("h2-h1")
def test_a_body_that_looks_like_a_request_stays_a_body(gateway, origins, pairing):
    route = pairing.start(gateway, origins)
    body = f"0\r\n\r\n{SMUGGLED}".encode()

    for method in ("POST", "GET", "DELETE"):
        stream = route.begin(method)
        stream.send_data(body, end=True)
        assert stream.read_response().status == 200

    assert [(one.body, one.get("Connection")) for one in route.origin.requests] == [
        (body, None), (body, "close"), (body, "close")]
    route.finish()


@every_h2_client
def test_malformed_trailers_do_not_complete_the_request(gateway, origins, pairing):
    route = pairing.start(gateway, origins)
    cases = [([("x", f"1\r\n\r\n{SMUGGLED}")], True), ([(":path", "/smuggled")], True),
             ([("X-Upper", "1")], True), ([("transfer-encoding", "chunked")], True),
             ([("x", "1")], False)]

    for count, (trailers, end) in enumerate(cases, 1):
        stream = route.begin()
        stream.send_data(b"data")
        wait_until(lambda: len(route.origin.requests) == count, "the request")
        stream.send_fields(trailers, end)

        assert_rejected(stream)
        route.task.records(count, reason="bad_request")

    route.finish()
    assert_only_next_was_whole(route)
    assert not any(lower_trailers(request) for request in route.origin.requests)


@every_h2_upstream
def test_a_malformed_response_head_is_a_502(gateway, origins, pairing):
    heads = [*([STATUS, *fields] for fields in BAD_FIELDS), [("x", "1")], [STATUS, STATUS],
             [("x", "1"), STATUS], [STATUS, (":path", "/")],
             *([(":status", status)] for status in ["", "20", "2000", "2x0", "099", "200 OK", 101,
                                                    103])]
    route = pairing.start(gateway, origins, lambda stream, request: stream.send_fields(
        heads[int(request.target[1:])], end=True))

    for index, head in enumerate(heads):
        print(head)
        assert_refused(route.request("GET", f"/{index}"), "bad_response", route.task)

    route.finish()


@every_h2_upstream
def test_a_malformed_response_body_never_looks_whole(gateway, origins, pairing):
    cases = [({"content-length": 9}, lambda stream: stream.end()),
             ({"content-length": 9}, lambda stream: stream.end({"x-sum": "1"})),
             ({"content-length": 6}, lambda stream: stream.send_data(b"HTTP/1.1 200 OK", True)),
             ({}, lambda stream: stream.end({"x": "1\r\n\r\nHTTP/1.1 200 OK"})),
             ({}, lambda stream: stream.end({":status": 200})),
             ({}, lambda stream: stream.send_fields([("x", "1")]))]
    route = pairing.start(gateway, origins, script=lambda stream, request: None)

    for index, (fields, spoil) in enumerate(cases):
        if index and not pairing.h2_client:
            route.reconnect()
        stream = route.ask("GET", f"/{index}")
        [far] = wait_until(lambda: route.origin.streams[index:], "the request")
        far.send_head(200, fields)
        far.send_data(b"part")
        response = stream.read_head()
        spoil(far)

        assert abort_of(stream.read_body, response).partial == b"part", index
        assert_fields(route.task.record(path=f"/{index}"), reason="bad_response", status=200)
    route.finish(h1_reconnects=True)


@pairings("h1-h2")
def test_data_on_a_bodiless_response_is_no_second_response(gateway, origins, pairing):
    route = pairing.start(gateway, origins, lambda stream, request: (
        stream.send_head(int(request.target[1:])),
        stream.send_data(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged", end=True)))

    for method, status in [("HEAD", 200), ("GET", 204), ("GET", 304)]:
        client = route.task.open(route.origin)
        client.send(client.format(method, f"/{status}", {"Connection": "close"}))

        assert b"forged" not in client.read_until_closed()

    assert len(route.task.records(3, kind="request")) == 3


@pytest.mark.parametrize("greeting", [
    b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n",
    frame(frames.PING, payload=bytes(8)),
    frames.settings({Setting.ENABLE_PUSH: 2}),
], ids=["http1", "no settings", "bad settings"])
def test_an_upstream_that_begins_wrongly_is_a_502(gateway, origins, greeting):
    api = origins.h2(script=lambda stream: None, greeting=greeting)
    task = gateway.allow(api.rule())

    assert_refused(task.open_h2(api).request("POST", body=b"data"), "bad_response", task)

    assert len(api.connections) == 1
