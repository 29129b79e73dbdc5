"""What is ambiguous, oversized or late is refused, from either side."""

import pytest
from harness import Aborted, assert_fields, assert_refused, chunk, format_response

CHUNKED = "Transfer-Encoding: chunked\r\n"

# What follows the request line, Host and the login.
BAD_REQUESTS = [
    "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    f"Content-Length: 5\r\n{CHUNKED}\r\n0\r\n\r\n",
    f"{CHUNKED}Content-Length: 0\r\n\r\n0\r\n\r\n",
    f"{CHUNKED}{CHUNKED}\r\n0\r\n\r\n",
    *(f"Content-Length: {value}\r\n\r\nab" for value in ("+2", "-2", "2, 2", "0x2", "", "9" * 20)),
    *(f"Transfer-Encoding: {value}\r\n\r\n0\r\n\r\n"
      for value in ("gzip", "gzip, chunked", "identity", "chunked;q=1", "\x0bchunked", "")),
    "Content-Length : 2\r\n\r\nab",
    "A: 1\r\n folded\r\n\r\n",
    "A: 1\nB: 2\r\n\r\n",
    "A: 1\rB: 2\r\n\r\n",
    "A: 1\0\r\n\r\n",
    ": 1\r\n\r\n",
    "No colon\r\n\r\n",
    "Host: api.test\r\n\r\n",
    *(f"{CHUNKED}\r\n{body}" for body in (
        "2\nab\r\n0\r\n\r\n", "2\r\nabc\r\n0\r\n\r\n", "2\r\nab\n0\r\n\r\n", "0x2\r\nab\r\n",
        "-2\r\n", " 2\r\n", "2 \r\n", "\r\n", "2;a\rb\r\n", "1" + "0" * 16 + "\r\n",
        "2;" + "x" * 5000, "0\r\nbad trailer\r\n\r\n", "0\r\n\n")),
]

BAD_RESPONSES = [
    b"",
    b"SSH-2.0-OpenSSH\r\n",
    b"HTTP/1.1 200",
    b"HTTP/2 200 OK\r\n\r\n",
    b"HTTP/1.1 20 OK\r\n\r\n",
    b"HTTP/1.1 099 OK\r\n\r\n",
    b"HTTP/1.1 200 O\0K\r\n\r\n",
    b"HTTP/1.1 200 OK\nContent-Length: 0\n\n",
    b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n",
    format_response(200, [("Content-Length", 1), ("Content-Length", 2)], b"ab"),
    format_response(200, {"Content-Length": 5, "Transfer-Encoding": "chunked"}, chunk(b"")),
    format_response(200, {"Transfer-Encoding": "gzip"}, b""),
    format_response(200, {"A": "1\r\n folded"}, b""),
    format_response(200, {"A": "x" * 65536}, b""),
    format_response(200, [("A", "1")] * 257, b""),
]


def opening(way, client, line=None):
    """A request up to the end of its Host and login."""
    head = client.format("POST", way.target())[:-2]
    return head if line is None else line.encode() + head[head.index(b"\r\n"):]


def assert_refused_and_closed(way, client, **options):
    response = client.read_response()
    assert_refused(response, "bad_request", way.task, way.origin, **options)
    assert response.get("Connection") == "close"
    assert client.read() == b""


def test_an_ambiguous_request_is_refused_and_ends_its_connection(way):
    way.start()
    for rest in BAD_REQUESTS:
        print(repr(rest[:80]))
        client = way.client()
        client.send(opening(way, client) + rest.encode("latin-1"))
        assert_refused_and_closed(way, client, host="api.test", method="POST")


def test_a_malformed_request_line_is_refused(way):
    way.start()
    for line in ("GET  {} HTTP/1.1", "GET {} x HTTP/1.1", "G(T {} HTTP/1.1", "GET {}\t HTTP/1.1",
                 "GET {}#part HTTP/1.1", "GET * HTTP/1.1", "GET nonsense HTTP/1.1",
                 "GET http://user:hunter2@api.test/ HTTP/1.1", "CONNECT api.test HTTP/1.1",
                 "GET http://user:hunter2/x@api.test/ HTTP/1.1"):
        print(line)
        client = way.client()
        client.send(opening(way, client, line.format(way.target()))
                    .replace(b"Host", b"Connection: close\r\nHost") + b"\r\n")
        response = client.read_response()
        reason = "host_mismatch" if "@" in line and way.name == "tls" else "bad_request"
        assert_refused(response, reason, way.task, way.origin)
    assert "hunter2" not in str(way.gateway.all_records())


@pytest.mark.parametrize("data", [
    b"SSH-2.0-OpenSSH_9.2\r\n", b"\x17\x03\x01\x02\x00", b"GET /\r\n", b"GET / HTTP/2.0\r\n",
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n",
    b"GET http://api.test/ HTTP/1.1\r\n\r\n", b"GET ftp://api.test/ HTTP/1.0\r\n\r\n",
    b"POST http://api.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    b"CONNECT api.test:443 HTTP/1.1\r\nContent-Length: 2\r\n\r\nab",
])
def test_what_is_not_a_proxy_request_is_refused_without_waiting_for_more(gateway, dns, data):
    gateway.allow("api.test", limits={"head_timeout": "1h"})
    client = gateway.client()

    client.send(data)

    assert_refused(client.read_response(), "bad_request", gateway)
    assert (client.read(), dns.questions) == (b"", [])


def test_a_malformed_chunk_after_the_head_has_left_never_completes_the_request(way):
    def script(peer):
        request = peer.read_head()
        peer.respond(100, body=None)
        with pytest.raises(Aborted):
            peer.read_body(request)
    client = way.start(script=script)
    client.send(opening(way, client) + CHUNKED.encode() + b"\r\n" + chunk(b"ab"))
    assert client.read_head().status == 100

    client.send(b"zz\r\n" + chunk(b""))

    assert_refused(client.read_response(), "bad_request", way.task)


def test_a_head_may_fill_its_limits_and_no_more(way):
    client = way.start()
    start = opening(way, client)
    own_fields = start.count(b"\r\n") - 1

    def with_size(size):
        return start + b"A: " + b"x" * (size - len(start) - 7) + b"\r\n\r\n"

    def with_fields(count):
        return start + b"A: 1\r\n" * (count - own_fields) + b"\r\n"

    for head in (with_size(65537), with_fields(257)):
        refused = way.client()
        refused.send(head)
        assert_refused_and_closed(way, refused, status=431)
    for head in (with_size(65536), with_fields(256)):
        client.send(head)
        assert client.read_response().status == 200


def test_the_head_limits_are_settings(main_way):
    client = main_way.start(limits={"head": "256KiB", "fields": 5})

    assert client.request("POST", main_way.target(), {"A": "x" * 200_000}, b"hi").status == 200
    client.send(opening(main_way, client) + b"A: 1\r\n" * 5 + b"\r\n")

    assert_refused(client.read_response(), "bad_request", main_way.task, status=431)
    assert len(main_way.origin.requests) == 1


def test_a_head_that_never_ends_is_refused(gateway, origins):
    api = origins.http("api.test")
    task = gateway.allow(api.rule(), limits={"head_timeout": "1s"})
    first, later, silent = task.client(), task.client(), task.client()
    first.send(first.format("GET", api.url())[:-2])
    later.send(later.format("GET", "http://other.test/") + later.format("GET", api.url())[:-2])
    assert later.read_response().status == 403

    for client in (first, later):
        assert_refused(client.read_response(), "bad_request", task, api, host="api.test")
    assert silent.read() == b""


def test_a_head_that_has_begun_is_no_longer_idle(gateway, origins):
    api = origins.http("api.test")
    task = gateway.allow(api.rule(), limits={"idle_timeout": "2s"})
    slow, idle = task.client(), task.client()
    request = slow.format("GET", api.url())
    slow.send(request + request[:10])
    assert slow.read_response().status == idle.get(api.url()).status == 200

    assert idle.read() == b""
    slow.send(request[10:])

    assert slow.read_response().status == 200


def test_a_head_cut_short_is_on_record(way):
    client = way.start()

    client.send(opening(way, client))
    client.close()

    assert_fields(way.task.record(), outcome="client_closed", method="POST", status=None)
    way.origin.assert_never_dialled()


def test_an_ambiguous_response_is_not_passed_on(main_way):
    def handler(peer, request):
        peer.send(BAD_RESPONSES[int(request.target[1:])])
        peer.close()
    client = main_way.start(handler)

    for number in range(len(BAD_RESPONSES)):
        response = client.get(main_way.target(f"/{number}"))
        assert_refused(response, "bad_response", main_way.task, path=f"/{number}")


@pytest.mark.parametrize("sent, limit, reason", [
    (b"", "response_timeout", "timeout"),
    (b"HTTP/1.1 102 Processing\r\n\r\n", "response_timeout", "timeout"),
    (b"HTTP/1.1 200 OK\r\n", "head_timeout", "bad_response"),
])
def test_a_response_head_that_never_ends_is_given_up(gateway, origins, sent, limit, reason):
    api = origins.http("api.test", lambda peer, request: peer.send(sent))
    task = gateway.allow(api.rule(), limits={limit: "1s"})

    assert_refused(task.request(api), reason, task)
