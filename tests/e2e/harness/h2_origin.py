"""A scripted server that speaks HTTP/2."""

import threading

from h2.errors import ErrorCodes as Code
from h2.settings import SettingCodes as Setting

from . import h2_frames as frames
from .h2_connection import Connection
from .h2_stream import Stream
from .messages import Malformed
from .origin import Origin
from .wire import Aborted


class H2Peer(Connection):
    """An origin's end of one HTTP/2 connection. It refuses streams beyond its own limit."""

    def __init__(self, peer, settings, serve):
        super().__init__(peer, settings)
        self._serve = serve

    def on_new_stream(self, stream_id, decoded, end):
        if stream_id % 2 == 0 or stream_id < max(self.streams, default=0):
            raise Malformed(f"a new stream with the ID {stream_id}")
        limit = self.settings.get(Setting.MAX_CONCURRENT_STREAMS)
        full = limit is not None and sum(one.is_open for one in self.streams.values()) >= limit
        if full and self.settings_acknowledged:
            raise Malformed(f"more than {limit} streams at once")
        stream = self.streams[stream_id] = Stream(self, stream_id)
        stream.on_fields(decoded, end)
        stream.reset(Code.REFUSED_STREAM) if full else self._serve(stream)


class H2Origin(Origin):
    """An Origin with a thread for each stream. In cleartext it expects the preface.

    `handler(stream, request)` is called for each whole request. In its place `script(stream)` is
    called once the head has come, and reads for itself. A Stream stays as either leaves it.
    Where TLS does not agree on HTTP/2, they get a Peer, as from an Origin.

    `settings` are sent first, or in their place the bytes of `greeting`. `sessions` holds every
    H2Peer, and `streams` every Stream that was not refused, in order of arrival.
    """

    def __init__(self, name, handler=None, script=None, settings=None, greeting=None, **options):
        self.sessions, self.streams = [], []
        self._settings = settings or {}
        self._greeting = frames.settings(self._settings) if greeting is None else greeting
        self._script = script
        self._threads = []
        super().__init__(name, handler, self._speak, **options)

    def assert_received_nothing(self):
        """No request arrived, though there may have been a preface and settings."""
        for session in self.sessions:
            if not session.ending:
                session.ping()
        assert [session.streams for session in self.sessions if session.streams] == []
        assert self.requests == []

    def stop(self):
        super().stop()
        for thread in self._threads:
            thread.join()
        if self._failures:
            raise self._failures.pop()

    @staticmethod
    def _context_for(certificate):
        context = Origin._context_for(certificate)
        context.set_alpn_protocols(["h2", "http/1.1"])
        return context

    def _speak(self, peer):
        if peer.tls and peer.tls.selected_alpn_protocol() != "h2":
            return (self._script or self._answer_requests)(peer)
        if (preface := peer.read_exactly(len(frames.PREFACE))) != frames.PREFACE:
            raise Malformed(f"{preface!r} in place of the preface")
        session = H2Peer(peer, self._settings, self._start_stream)
        session.send(self._greeting)
        self.sessions.append(session)
        session.read_frames()
        session.wait_until_closed()

    def _start_stream(self, stream):
        self.streams.append(stream)
        stream.connection.wire.requests.append(stream.head)
        self.requests.append(stream.head)
        thread = threading.Thread(target=self._serve_stream, args=[stream], daemon=True)
        thread.start()
        self._threads.append(thread)

    def _serve_stream(self, stream):
        try:
            if self._script:
                self._script(stream)
            else:
                self.handler(stream, stream.read_body(stream.read_head()))
        except (Aborted, OSError):
            pass  # the stream's `error` tells a test that cares
        except BaseException as failure:  # pytest.fail raises no Exception
            self._failures.append(failure)
