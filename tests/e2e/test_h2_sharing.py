"""Streams share a connection, but neither a task's connection nor each other's pace."""

import queue
import random
import threading

import pytest

from harness import (PATIENCE, Code, H2Client, Setting, assert_fields, h2_frames, reply,
                     wait_until)
from pairings import every_h2_client, every_h2_pairing, pairings, take

FAR_TOO_MUCH = 1 << 28  # more than windows and the kernel's buffers hold between them


def meet_then_name_the_path(count):
    """A handler that answers only once `count` requests are with it at the same time."""
    barrier = threading.Barrier(count)

    def handler(stream, request):
        barrier.wait(PATIENCE)
        stream.respond(body=request.target.encode() + request.body)
    return handler


@pairings("h2-h1", "h2-h2", "h2c-h2c")
def test_streams_run_at_once_and_each_gets_its_own_answer(gateway, origins, pairing):
    count = 40
    route = pairing.start(gateway, origins, meet_then_name_the_path(count))

    streams = [route.ask("POST", f"/{number}", body=b"x" * number) for number in range(count)]

    for number, stream in reversed(list(enumerate(streams))):
        assert stream.read_response().body == b"/%d" % number + b"x" * number
    assert len(route.origin.connections) == (1 if pairing.h2_upstream else count)
    route.finish()
    for number in range(count):
        assert_fields(route.task.record(path=f"/{number}"), outcome="ok", bytes_up=number)


def test_a_tasks_clients_of_either_version_share_one_upstream_connection(gateway, origins):
    api = origins.h2(handler=meet_then_name_the_path(3))
    task = gateway.allow(api.rule(), workers=1)

    first = task.open_h2(api).ask("GET", "/1")
    wait_until(lambda: api.requests, "the first request")
    second, third = task.open_h2(api).ask("GET", "/2"), task.open(api)

    assert third.get("/3").body == b"/3"
    assert (first.read_response().body, second.read_response().body) == (b"/1", b"/2")
    assert len(api.connections) == 1


def test_tasks_never_share_an_upstream_connection(gateway, origins):
    api = origins.h2(handler=meet_then_name_the_path(2))
    tasks = [gateway.allow(api.rule(), workers=1), gateway.create_task()]
    clients = {task.id: task.open_h2(api) for task in tasks}

    for _ in range(2):
        for stream in [client.ask("GET", f"/{name}") for name, client in clients.items()]:
            assert stream.read_response().status == 200

    seen = sorted([request.target for request in peer.requests] for peer in api.connections)
    assert seen == sorted([f"/{task.id}"] * 2 for task in tasks)
    assert not any(peer.tls.session_reused for peer in api.connections)


def test_names_on_one_address_never_share_a_connection(gateway, origins, pki, dns):
    api = origins.h2(certificate=pki.issue("*.a.test"), name="one.a.test")
    dns.set("two.a.test", api.address)
    task = gateway.allow(api.rule(host="*.a.test:*"), workers=1)

    for name in ("one.a.test", "two.a.test"):
        assert task.client().get(f"https://{name}:{api.port}/").status == 200

    assert [peer.sni for peer in api.connections] == ["one.a.test", "two.a.test"]


def test_an_idle_upstream_connection_is_closed_in_time_but_a_busy_one_is_not(gateway, origins):
    api = origins.h2(script=lambda stream: None)
    task = gateway.allow(api.rule(), limits={"pool_timeout": "100ms", "head_timeout": "2s"})
    stream = task.open_h2(api).ask()
    wait_until(lambda: api.streams, "the request")

    # The gateway's closing of a later, idle connection shows that the time has passed.
    assert task.client().read() == b""
    api.streams[0].respond()

    assert stream.read_response().status == 200
    assert api.sessions[0].wait_until_closed() == Code.NO_ERROR


@pytest.mark.parametrize("limit", [1, 3])
def test_an_upstream_with_a_low_stream_limit_serves_every_stream(gateway, origins, limit):
    count = 12
    api = origins.h2(handler=meet_then_name_the_path(count),
                     settings={Setting.MAX_CONCURRENT_STREAMS: limit})
    client = gateway.allow(api.rule()).open_h2(api)

    streams = [client.ask("POST", f"/{number}", body=b"!") for number in range(count)]

    assert [one.read_response().body for one in streams] == [b"/%d!" % n for n in range(count)]
    assert len(api.requests) == count
    assert [record["outcome"] for record in gateway.final_records()] == ["ok"] * count


def test_an_upstream_that_allows_no_stream_does_not_hold_a_request_for_ever(gateway, origins):
    api = origins.h2(settings={Setting.MAX_CONCURRENT_STREAMS: 0})
    task = gateway.allow(api.rule(), limits={"response_timeout": "1s"})

    assert task.request(api).status in (502, 504)

    assert_fields(task.record(), outcome="upstream_error")
    assert len(api.connections) <= 4


@every_h2_pairing
def test_a_download_that_is_not_read_holds_back_its_sender_alone(gateway, origins, pairing):
    sent, large = queue.Queue(), random.Random(1).randbytes(2 << 20)

    def handler(stream, request):
        if request.target == "/moving":
            return stream.respond(body=large)
        stream.send_head()
        sent.put(stream.send_until_blocked(FAR_TOO_MUCH))
        if pairing.h2_upstream:
            stream.end()
    route = pairing.start(gateway, origins, handler, workers=1)
    stalled = route.ask("GET", "/stalled")
    count = sent.get(timeout=PATIENCE)
    assert 0 < count < FAR_TOO_MUCH
    if not pairing.h2_client:
        route.reconnect()

    is_whole = route.request("GET", "/moving").body == large

    assert is_whole
    assert len(route.origin.connections) == (1 if pairing.h2_upstream else 2)
    if pairing.h2_upstream:
        assert len(stalled.read_response().body) == count
    else:
        stalled.reset()
    route.finish()


@every_h2_client
def test_an_upload_that_is_not_read_holds_back_its_sender_alone(gateway, origins, pairing):
    resume = threading.Event()

    def script(stream, request):
        assert request.target == "/moving" or resume.wait(PATIENCE)
        stream.respond(body=b"%d" % len(stream.read_body(request).body))
    route = pairing.start(gateway, origins, script=script)
    stalled = route.begin("PUT", "/stalled")
    count = stalled.send_until_blocked(FAR_TOO_MUCH)
    assert 0 < count < FAR_TOO_MUCH

    assert route.request("PUT", "/moving", body=bytes(2 << 20)).body == b"%d" % (2 << 20)

    resume.set()
    stalled.end()
    assert stalled.read_response().body == b"%d" % count
    route.finish()


@pairings("h1-h2")
def test_a_shut_window_holds_an_http1_upload_back(gateway, origins, pairing):
    route = pairing.start(gateway, origins, script=lambda stream, request: None)

    assert 0 < route.begin("PUT").send_until_blocked(FAR_TOO_MUCH) < FAR_TOO_MUCH


@pytest.mark.parametrize("direction", ["up", "down"])
def test_many_stalled_streams_leave_room_for_one_that_moves(gateway, origins, direction):
    """The connection's window must outlast the windows of all its stalled streams."""
    count, size = 24, 1 << 20
    api = origins.h2(script=lambda stream: stream.head.target == "/moving" and stream.respond(
        body=stream.read_body(stream.read_head()).body))
    client = gateway.allow(api.rule()).open_h2(api)
    stalled = [client.begin("PUT", "/stalled") for _ in range(count)]
    wait_until(lambda: len(api.streams) == count, "the requests")
    if direction == "down":
        stalled = api.streams[:]
        for stream in stalled:
            stream.send_head()
    threads = [threading.Thread(target=one.send_until_blocked, args=[FAR_TOO_MUCH // count])
               for one in stalled]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert len(client.request("PUT", "/moving", body=bytes(size)).body) == size
    assert len(api.connections) == 1


def test_wide_windows_do_not_let_an_unread_socket_fill_the_gateway(gateway, origins):
    sent = queue.Queue()
    api = origins.h2(handler=lambda stream, request: (
        stream.send_head(), sent.put(stream.send_until_blocked(FAR_TOO_MUCH))))
    wide = {Setting.INITIAL_WINDOW_SIZE: h2_frames.LARGEST_WINDOW}
    client = H2Client.over(gateway.allow(api.rule()).client(), api, wide)

    client.send(client.greeting + h2_frames.window_update(0, 1 << 30))
    client.ask()

    assert h2_frames.DEFAULT_WINDOW < sent.get(timeout=PATIENCE) < FAR_TOO_MUCH


def test_tiny_windows_are_obeyed_on_both_sides(gateway, origins):
    tiny, body = {Setting.INITIAL_WINDOW_SIZE: 7}, random.Random(2).randbytes(3000)
    api = origins.h2(handler=lambda stream, request: stream.respond(body=request.body),
                     settings=tiny)
    client = gateway.allow(api.rule()).open_h2(api, tiny)
    client.get()  # by now the gateway knows the origin's settings

    assert client.request("PUT", body=body).body == body


def test_a_window_that_settings_open_lets_the_body_out(gateway, origins):
    api = origins.h2(handler=reply(body=b"held back"))
    client = gateway.allow(api.rule()).open_h2(api, {Setting.INITIAL_WINDOW_SIZE: 0})
    stream = client.ask()
    pieces = stream.body_pieces(stream.read_head())
    client.ping()

    client.settings = {Setting.INITIAL_WINDOW_SIZE: 100}
    client.send(h2_frames.settings(client.settings))

    assert (take(pieces, 9), list(pieces)) == (b"held back", [])
