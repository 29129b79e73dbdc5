"""All that a peer can make an HTTP/2 connection hold or do is bounded."""

import pytest

from harness import (Aborted, Code, H2Client, Setting, assert_fields, assert_refused, reply,
                     wait_until)
from harness import h2_frames as frames
from harness.h2_frames import frame
from pairings import every_h2_upstream

LIMIT = 20
FLOOD = 50 * LIMIT

CONTROL_FRAMES = {
    "ping": frame(frames.PING, payload=bytes(8)),
    "ping answer": frame(frames.PING, frames.ACK, payload=bytes(8)),
    "settings": frames.settings({}),
    "priority": frame(frames.PRIORITY, 0, 1, bytes(5)),
    "window update": frames.window_update(0, 1),
    "stream window update": frames.window_update(1, 1),
    "empty data": frame(frames.DATA, 0, 1),
    "only padding": frame(frames.DATA, frames.PADDED, 1, b"\0"),
    "unknown": frame(0xEE),
}


def silent(stream):
    """A script that leaves each stream for the test to answer."""


def assert_told_to_calm_down(client, task, count=1):
    assert client.wait_until_closed() == Code.ENHANCE_YOUR_CALM
    records = task.records(count, kind="tunnel")
    assert [(one["outcome"], one["reason"]) for one in records] == [
        ("denied", "bad_request")] * count


def test_the_limits_are_advertised_and_extended_connect_is_not(gateway, origins):
    api = origins.h2()
    client = gateway.allow(api.rule()).open_h2(api)

    assert client.get().status == 200

    assert client.peer_settings[Setting.MAX_CONCURRENT_STREAMS] == 256
    assert client.peer_settings.get(Setting.ENABLE_CONNECT_PROTOCOL, 0) == 0
    assert api.sessions[0].peer_settings[Setting.ENABLE_PUSH] == 0


def test_a_stream_beyond_an_acknowledged_limit_ends_the_connection(gateway, origins):
    api = origins.h2(script=silent)
    task = gateway.allow(api.rule(), limits={"streams": 3})
    client = task.open_h2(api)
    for _ in range(client.peer_settings[Setting.MAX_CONCURRENT_STREAMS]):
        client.ask()
    wait_until(lambda: len(api.requests) == 3, "the requests")

    client.ask("GET", "/excess")

    assert client.wait_until_closed() == Code.PROTOCOL_ERROR
    assert_fields(task.record(kind="tunnel"), outcome="denied", reason="bad_request")
    api.sessions[0].ping()
    assert len(api.requests) == 3


def test_a_client_that_could_not_know_the_limit_may_try_again(gateway, origins):
    api = origins.h2(script=silent)
    client = H2Client.over(gateway.allow(api.rule(), limits={"streams": 1}).client(), api)
    client.send(client.greeting)
    first, excess = client.ask("GET", "/first"), client.ask("GET", "/excess")
    wait_until(lambda: api.streams, "the request")
    client.listen()

    assert excess.wait_for_reset() == Code.REFUSED_STREAM
    api.streams[0].respond()
    assert first.read_response().status == 200
    client.ask("GET", "/again")

    wait_until(lambda: api.requests[1:], "the second request")
    assert [request.target for request in api.requests] == ["/first", "/again"]


@pytest.mark.parametrize("stream_ids", [range(5, 5 + 2 * FLOOD, 2), [1] * FLOOD],
                         ids=["beyond the limit", "on a closed stream"])
def test_a_burst_of_heads_that_open_no_stream_ends_the_connection(gateway, origins, stream_ids):
    api = origins.h2(script=silent)
    task = gateway.allow(api.rule(),
                         limits={"streams": 1, "resets": LIMIT, "control_frames": LIMIT})
    client = H2Client.over(task.client(), api)  # which never acknowledges the limit
    head = frames.block(client.head())

    client.send(client.greeting + b"".join(frames.headers(stream_id, head, end=True)
                                           for stream_id in [3, *stream_ids]))

    assert_fields(task.record(kind="tunnel"), outcome="denied", reason="bad_request")
    client.listen()
    assert client.wait_until_closed() in (Code.ENHANCE_YOUR_CALM, Code.PROTOCOL_ERROR)


def test_a_finished_stream_frees_its_place_at_once(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(), limits={"streams": 1}, policy_limits={"connections": 1})
    client = task.open_h2(api)

    assert [client.get().status for _ in range(50)] == [200] * 50


def test_open_streams_count_against_the_tasks_connections(gateway, origins):
    api = origins.h2(script=lambda stream: stream.head.target == "/" and stream.respond())
    task = gateway.allow(api.rule(), policy_limits={"connections": 3})
    client = task.open_h2(api)
    held = [client.ask("GET", "/held") for _ in range(3)]
    wait_until(lambda: len(api.requests) == 3, "the requests")

    assert_refused(client.get(), "rate_limited", task)
    assert_refused(task.client().connect(api.authority), "rate_limited", task)
    assert len(api.requests) == 3

    held[0].reset()
    task.record(outcome="client_closed")
    assert client.get().status == 200
    client.reset()
    task.records(3, outcome="client_closed")
    assert [task.open_h2(api).get().status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("provoke", [
    lambda stream_id: frames.rst_stream(stream_id, Code.CANCEL),
    lambda stream_id: frames.window_update(stream_id, frames.LARGEST_WINDOW),
], ids=["by the client", "by making the gateway reset"])
def test_a_burst_of_resets_ends_the_connection(gateway, origins, provoke):
    api = origins.h2(script=silent)
    task = gateway.allow(api.rule(), limits={"resets": LIMIT})
    client = task.open_h2(api)

    with pytest.raises((Aborted, OSError)):
        for _ in range(FLOOD):
            client.send(provoke(client.ask().id))
            client.ping()

    assert_told_to_calm_down(client, task)
    assert LIMIT < len(gateway.final_records()) < FLOOD


def test_resets_within_the_limit_are_ordinary(gateway, origins):
    api = origins.h2()
    client = gateway.allow(api.rule(), limits={"resets": LIMIT}).open_h2(api)

    for _ in range(LIMIT):
        client.begin("PUT").reset()

    assert client.get().status == 200


def test_a_burst_of_any_control_frame_ends_the_connection(gateway, origins):
    api = origins.h2(script=silent)
    task = gateway.allow(api.rule(), limits={"control_frames": LIMIT})

    for count, (name, one) in enumerate(CONTROL_FRAMES.items(), 1):
        print(name)
        client = task.open_h2(api)
        client.begin("PUT")
        client.send(one * (LIMIT // 2))
        client.ping()
        client.send(one * FLOOD)

        assert_told_to_calm_down(client, task, count)


def test_small_frames_that_carry_data_are_no_flood(gateway, origins):
    api = origins.h2()
    client = gateway.allow(api.rule(), limits={"control_frames": LIMIT}).open_h2(api)
    stream = client.begin("PUT")

    client.send(frame(frames.DATA, frames.PADDED, stream.id, b"\1x\0") * FLOOD)
    stream.end()

    assert (stream.read_response().status, api.requests[0].body) == (200, b"x" * FLOOD)


def test_the_window_updates_of_a_long_transfer_are_no_flood(gateway, origins):
    """This client and origin send two updates for each DATA frame, as some real ones do."""
    api = origins.h2(handler=lambda stream, request: stream.respond(body=request.body))
    client = gateway.allow(api.rule(), limits={"control_frames": LIMIT}).open_h2(api)

    assert len(client.request("PUT", body=bytes(4 << 20)).body) == 4 << 20


def test_a_ping_with_each_request_is_no_flood(gateway, origins):
    """gRPC clients measure the connection in this way."""
    api = origins.h2()
    client = gateway.allow(api.rule(), limits={"control_frames": LIMIT}).open_h2(api)

    for _ in range(5 * LIMIT):
        assert client.get().status == 200
        client.ping()


def test_an_upstreams_flood_ends_its_connection(gateway, origins):
    api = origins.h2(script=lambda stream: stream.connection.send(CONTROL_FRAMES["ping"] * 5000))
    task = gateway.allow(api.rule())

    assert_refused(task.open_h2(api).get(), "bad_response", task)

    api.sessions[0].wait_until_closed()


@pytest.mark.parametrize("piece", [b"", frames.block({"x-more": "v" * 1000})],
                         ids=["empty", "full"])
def test_continuations_without_end_are_cut_off(gateway, origins, piece):
    api = origins.h2()
    task = gateway.allow(api.rule())
    client = task.open_h2(api)

    client.send_if_open(frame(frames.HEADERS, 0, 1, frames.block(client.head()))
                        + frame(frames.CONTINUATION, 0, 1, piece) * 2000)

    assert client.wait_until_closed() == Code.ENHANCE_YOUR_CALM
    assert_fields(task.record(kind="tunnel"), outcome="denied", reason="bad_request")
    api.assert_never_dialled()


def test_a_head_that_is_too_large_gets_431_and_spares_the_connection(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(), limits={"head": "4KiB", "fields": 20})
    client = task.open_h2(api)

    for path, fields in [("/", {"x-long": "v" * 5000}), ("/" + "p" * 5000, {}),
                         ("/", [("x", number) for number in range(21)]),
                         ("/", [("cookie", "c" * 500)] * 10)]:
        assert_refused(client.get(path, fields), "bad_request", task, api, status=431)

    assert client.get("/", [("x", "v" * 100)] * 15).status == 200
    assert len(gateway.final_records()) == 5


def test_a_head_as_large_as_the_limit_allows_passes_both_ways(gateway, origins):
    fields = [(f"x-{number}", chr(0x80 + number) * 20000) for number in range(12)]
    api = origins.h2(handler=reply(200, fields, None))
    client = gateway.allow(api.rule(), limits={"head": "256KiB"}).open_h2(api)

    response = client.get("/", fields)

    assert [response.fields == fields, api.requests[0].fields == fields] == [True, True]


def test_a_head_is_measured_after_decompression(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule())
    client = task.open_h2(api)
    field = ("x-bomb", "b" * 3000)  # each repeat of which is one byte

    assert_refused(client.get("/", [field] * 30), "bad_request", task, status=431)
    client.ask("GET", "/", [field] * 5000)

    assert_told_to_calm_down(client, task)
    api.assert_never_dialled()


def test_trailers_that_are_too_large_do_not_complete_the_request(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(), limits={"head": "4KiB"})
    stream = task.open_h2(api).begin("PUT")
    [far] = wait_until(lambda: api.streams, "the request")

    stream.end({"x-long": "v" * 5000})

    far.wait_for_reset()
    assert not far.peer_ended
    assert_fields(task.record(), outcome="denied", reason="bad_request")


@every_h2_upstream
def test_a_response_head_that_is_too_large_is_a_502(gateway, origins, pairing):
    heads = {"/long": {"x-long": "v" * 5000}, "/many": [("x", number) for number in range(21)]}
    route = pairing.start(gateway, origins, lambda stream, request: stream.respond(
        200, heads[request.target]), limits={"head": "4KiB", "fields": 20})

    for path in heads:
        assert_refused(route.request("GET", path), "bad_response", route.task)

    route.finish()


def test_interim_responses_cannot_pile_up(gateway, origins):
    hints = frames.block({":status": 103, "link": "l" * 10000})
    api = origins.h2(script=silent)
    task = gateway.allow(api.rule())
    client = H2Client.over(task.client(), api)  # which never reads
    client.send(client.greeting)
    client.ask()
    [far] = wait_until(lambda: api.streams, "the request")

    for _ in range(10000):
        if far.error:
            break
        far.connection.send_if_open(frames.headers(far.id, hints))

    far.connection.wait(lambda: far.error, "the gateway to give up")


def test_refusals_that_are_never_read_keep_their_places(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(methods=["GET"]), limits={"streams": 3})
    client = task.open_h2(api, {Setting.INITIAL_WINDOW_SIZE: 0})
    assert [client.ask("DELETE").read_head().status for _ in range(3)] == [403] * 3

    client.ask("DELETE")

    assert client.wait_until_closed() == Code.PROTOCOL_ERROR
    api.assert_never_dialled()


def test_a_greeting_or_head_that_stalls_is_given_up(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(), limits={"head_timeout": "1s"})
    greeting, head = frames.PREFACE + frames.settings({}), frames.block({":method": "GET"})
    clients = []

    for start in [frames.PREFACE[:10], frames.PREFACE, greeting + frames.headers(1, head)[:-1],
                  greeting + frame(frames.HEADERS, 0, 1, head)]:
        clients.append(H2Client.over(task.client(), api))
        clients[-1].send(start)

    records = task.records(4, kind="tunnel", reason="bad_request")
    assert ["limits.head_timeout" in record["detail"] for record in records] == [True] * 4
    for client in clients:
        client.listen()  # only now, since its acknowledgement would be taken for the rest
        assert client.wait_until_closed() == Code.PROTOCOL_ERROR
    api.assert_never_dialled()


def test_an_open_stream_does_not_excuse_a_head_that_stalls(gateway, origins):
    api = origins.h2(script=silent)
    task = gateway.allow(api.rule(), limits={"head_timeout": "1s"})
    client = task.open_h2(api)
    client.ask()
    wait_until(lambda: api.requests, "the request")

    client.send(frame(frames.HEADERS, 0, 3, frames.block(client.head())))

    assert client.wait_until_closed() == Code.PROTOCOL_ERROR
    assert "limits.head_timeout" in task.record(kind="tunnel", reason="bad_request")["detail"]
    assert len(api.requests) == 1
