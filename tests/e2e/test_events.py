"""Server-sent events reach the client one by one, for as long as the upstream likes."""

import queue
import zlib

from harness import PATIENCE, assert_fields, format_response
from pairings import abort_of, every_h2_pairing, every_pairing, pairings, take

EVENT_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
EVENTS = [b": ping\n\n", b"event: delta\ndata: 1\n\n", b"d", b"ata: 2\r\n\r\n",
          b"data: " + b"x" * 40000 + b"\n\n", b"data: [DONE]\n\n"]


class Feed:
    """A handler that sends only what the test puts in, so that nothing can be waited for."""

    def __init__(self, fields=EVENT_STREAM):
        self._fields, self._actions = fields, queue.Queue()

    def __call__(self, stream, request):
        stream.send_head(200, self._fields)
        while isinstance(action := self._actions.get(timeout=PATIENCE), bytes):
            stream.send_data(action)
        action(stream)

    def send(self, event):
        self._actions.put(event)

    def end(self):
        self._actions.put(lambda stream: stream.end())

    def fail(self):
        self._actions.put(lambda stream: stream.reset())


def assert_each_arrives(feed, pieces, events):
    for event in events:
        feed.send(event)
        assert take(pieces, len(event)) == event


@every_pairing
def test_the_head_and_each_event_arrive_before_the_next_is_sent(gateway, origins, pairing):
    route = pairing.start(gateway, origins, feed := Feed())
    stream = route.ask("POST", "/v1/responses", {"Last-Event-ID": "7"}, b'{"stream":true}')
    response = stream.read_head()
    pieces = stream.body_pieces(response)

    assert_each_arrives(feed, pieces, EVENTS)
    feed.end()

    assert list(pieces) == []
    assert response.get("Content-Type") == "text/event-stream"
    assert route.origin.requests[0].get("Last-Event-ID") == "7"
    assert_fields(route.task.record(), outcome="ok", bytes_down=len(b"".join(EVENTS)))
    route.finish()


@pairings("h2-h2")
def test_compressed_events_pass_as_they_are_flushed(gateway, origins, pairing):
    feed = Feed({**EVENT_STREAM, "Content-Encoding": "gzip"})
    route = pairing.start(gateway, origins, feed)
    stream = route.ask(fields={"Accept-Encoding": "gzip"})
    pieces = stream.body_pieces(stream.read_head())
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)

    assert_each_arrives(feed, pieces, [packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH)
                                       for event in EVENTS])
    feed.end()

    assert list(pieces) == []
    assert route.origin.requests[0].get("Accept-Encoding") == "gzip"


@pairings("h2-h1")
def test_events_need_neither_chunks_nor_a_length(gateway, origins, pairing):
    events = queue.Queue()

    def handler(peer, request):
        peer.send(format_response(200, EVENT_STREAM, version="HTTP/1.0"))
        while event := events.get(timeout=PATIENCE):
            peer.send(event)
        peer.close()
    route = pairing.start(gateway, origins, handler)
    stream = route.ask()
    pieces = stream.body_pieces(stream.read_head())

    for event in EVENTS:
        events.put(event)
        assert take(pieces, len(event)) == event
    events.put(None)

    assert list(pieces) == []
    route.finish()


@every_h2_pairing
def test_a_silent_stream_outlives_every_timeout(gateway, origins, pairing):
    names = "head handshake connect resolve response idle pool".split()
    route = pairing.start(gateway, origins, feed := Feed(),
                          limits={f"{name}_timeout": "2s" for name in names})
    stream = route.ask()
    pieces = stream.body_pieces(stream.read_head())
    assert_each_arrives(feed, pieces, EVENTS[:1])

    # The gateway's closing of a later, idle connection shows that the time has passed.
    assert route.task.client().read() == b""

    assert_each_arrives(feed, pieces, EVENTS[1:])
    feed.end()
    assert list(pieces) == []


@every_h2_pairing
def test_a_stream_that_breaks_between_events_does_not_look_finished(gateway, origins, pairing):
    route = pairing.start(gateway, origins, feed := Feed())
    stream = route.ask()
    pieces = stream.body_pieces(stream.read_head())
    assert_each_arrives(feed, pieces, EVENTS[:2])

    feed.fail()

    abort_of(list, pieces)
    assert_fields(route.task.record(), outcome="upstream_error", status=200)
    route.finish(h1_reconnects=True)
