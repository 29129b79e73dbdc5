"""A stream that the upstream did not process is sent again, and no other ever is."""

import contextlib
import random

import pytest

from harness import (API_KEY, API_KEY_SOURCE, Code, Reset, assert_fields, assert_refused, reply,
                     wait_until)
from pairings import abort_of, every_h2_upstream, lower_trailers, pairings

RETRIES = 3


def refuse(stream):
    stream.reset(Code.REFUSED_STREAM)


def go_away_before(stream):
    stream.connection.send_goaway(max(stream.id - 2, 0))


def go_away_and_close(stream):
    go_away_before(stream)
    stream.connection.close()


def declining(times, how):
    """A handler that declines so many requests, once each has come whole, and then echoes."""
    left = [how] * times

    def handler(stream, request):
        left.pop()(stream) if left else stream.respond(body=request.body)
    return handler


def assert_given_up(route, stream):
    """The client is told in a way that lets it try again by itself."""
    if route.pairing.h2_client:
        abort = abort_of(stream.read_response)
        assert isinstance(abort, Reset) and abort.code == Code.REFUSED_STREAM
        assert_fields(route.task.record(reason="bad_response"), outcome="upstream_error")
    else:
        assert_refused(stream.read_response(), "bad_response", route.task)


@every_h2_upstream
@pytest.mark.parametrize("how", [refuse, go_away_before, go_away_and_close])
def test_an_unprocessed_post_is_sent_again_whole(gateway, origins, pairing, how):
    route = pairing.start(gateway, origins, declining(RETRIES, how), rule={"secret": "api"},
                          secrets={"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"]}})
    body = random.Random(1).randbytes(300_000)

    stream = route.begin("POST", "/pay?a=1")
    stream.send_data(body)
    stream.end({"x-sum": "1"})

    assert stream.read_response().body == body
    assert [(one.target, one.get("authorization"), one.body == body, lower_trailers(one))
            for one in route.origin.requests] == [
        ("/pay?a=1", f"Bearer {API_KEY}", True, [("x-sum", "1")])] * (1 + RETRIES)
    assert_fields(route.task.record(), outcome="ok", secret="api", bytes_up=len(body))
    route.finish()


@every_h2_upstream
def test_a_stream_refused_in_mid_upload_goes_on_from_its_start(gateway, origins, pairing):
    def script(stream, request):
        if len(route.origin.requests) > 1:
            return stream.respond(body=stream.read_body(request).body)
        next(stream.body_pieces(request))
        refuse(stream)
    route = pairing.start(gateway, origins, script=script)

    stream = route.begin()
    stream.send_data(b"first, ")
    wait_until(lambda: len(route.origin.requests) == 2, "the second attempt")
    stream.send_data(b"second")
    stream.end()

    assert stream.read_response().body == b"first, second"
    route.finish()


@every_h2_upstream
@pytest.mark.parametrize("how", [refuse, go_away_before])
def test_retries_are_bounded(gateway, origins, pairing, how):
    route = pairing.start(gateway, origins, declining(1 + RETRIES, how))

    assert_given_up(route, route.ask("POST", body=b"data"))

    assert len(route.origin.requests) == 1 + RETRIES
    route.finish(h1_reconnects=True)


@every_h2_upstream
def test_a_body_is_kept_for_a_retry_only_up_to_the_limit(gateway, origins, pairing):
    def handler(stream, request):
        is_first = [one.target for one in route.origin.requests].count(request.target) == 1
        refuse(stream) if is_first else stream.respond()
    route = pairing.start(gateway, origins, handler, limits={"replay": 1000})

    assert route.request("POST", "/at", body=bytes(1000)).status == 200
    assert_given_up(route, route.ask("POST", "/over", body=bytes(1001)))

    assert [request.target for request in route.origin.requests] == ["/at", "/at", "/over"]
    route.finish(h1_reconnects=True)


@every_h2_upstream
def test_a_post_that_may_have_been_processed_is_never_sent_twice(gateway, origins, pairing):
    endings = {
        "/closed": lambda stream: stream.connection.close(),
        "/reset": lambda stream: stream.connection.reset(),
        "/goaway": lambda stream: (stream.connection.send_goaway(stream.id),
                                   stream.connection.close()),
        "/error": lambda stream: (stream.connection.send_goaway(stream.id, Code.INTERNAL_ERROR),
                                  stream.connection.close()),
        "/excuse": lambda stream: (stream.connection.send_goaway(stream.id, Code.REFUSED_STREAM),
                                   stream.connection.close()),
        "/begun": lambda stream: (stream.send_head(103), refuse(stream)),
    }
    route = pairing.start(gateway, origins, lambda stream, request: endings[request.target](stream))

    for path in endings:
        assert route.request("GET", "/next").status == 200  # so that the connection is a reused one
        assert_refused(route.request("POST", path, body=b"pay"), "bad_response", route.task)

    assert [one.target for one in route.origin.requests if one.method == "POST"] == list(endings)
    route.finish()


@pairings("h2-h2", "h2c-h2c")
def test_a_goaway_lets_earlier_streams_finish_and_moves_later_ones(gateway, origins, pairing):
    route = pairing.start(gateway, origins, lambda stream, request: (
        stream.connection is route.origin.sessions[0] or stream.respond(body=b"new")))
    api, streams = route.origin, []
    for number in range(4):
        streams.append(route.ask("POST", f"/{number}", body=b"pay"))
        wait_until(lambda: api.requests[number:], "the request")
    old, kept = api.sessions[0], api.streams[:2]

    old.send_goaway((1 << 31) - 1)  # the warning with which a graceful shutdown begins
    old.ping()
    streams.append(route.ask("POST", "/4", body=b"pay"))
    old.send_goaway(kept[-1].id)
    assert [stream.read_response().body for stream in streams[2:]] == [b"new"] * 3
    for stream in kept:
        stream.respond(body=b"old")

    assert [stream.read_response().body for stream in streams[:2]] == [b"old"] * 2
    assert sorted(one.target for one in api.requests) == ["/0", "/1", "/2", "/2", "/3", "/3", "/4"]
    old.wait_until_closed()
    assert route.client.goaway is None
    route.finish()


@every_h2_upstream
def test_an_idle_connection_that_the_upstream_gave_up_is_not_used(gateway, origins, pairing):
    route = pairing.start(gateway, origins)

    def half_close(session):
        # The gateway may answer the closing alert, and the reader close the socket, before the FIN.
        with contextlib.suppress(OSError):
            session.wire.half_close()

    for leave in (lambda session: session.send_goaway(1), half_close):
        assert route.request("POST", body=b"pay").status == 200
        leave(session := route.origin.sessions[-1])
        session.wait_until_closed()
    assert route.request("POST", body=b"pay").status == 200

    assert [len(peer.requests) for peer in route.origin.connections] == [1, 1, 1]
    route.finish()


@pytest.mark.parametrize("h2_client", [False, True])
@pytest.mark.parametrize("decline", [
    lambda stream: stream.reset(Code.HTTP_1_1_REQUIRED),
    lambda stream: stream.connection.send_goaway(0, Code.HTTP_1_1_REQUIRED),
], ids=["reset", "goaway"])
def test_an_upstream_that_requires_http1_gets_it(gateway, origins, h2_client, decline):
    api = origins.h2(handler=lambda stream, request: (
        decline(stream) if request.version == "HTTP/2" else reply()(stream, request)))
    task = gateway.allow(api.rule())
    client = task.open_h2(api) if h2_client else task.open(api)

    assert client.request("POST", "/", body=b"data").status == 200

    assert (api.requests[0].version, api.requests[-1].version) == ("HTTP/2", "HTTP/1.1")
    assert api.requests[-1].body == b"data"
    assert [record["outcome"] for record in gateway.final_records()] == ["ok"]
