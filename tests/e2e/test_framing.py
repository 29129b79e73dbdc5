"""Well-formed HTTP/1 passes untouched, with framing that suits each side."""

import pytest
from harness import assert_fields, assert_refused, chunk, format_response, reply

CHUNKED = {"Transfer-Encoding": "chunked"}


def echo_target(peer, request):
    peer.respond(body=request.target.encode("latin-1"))


def first_then_ok(first):
    """A handler that sends the bytes `first` for /first, and a plain response otherwise."""
    return lambda peer, request: peer.send(first) if request.target == "/first" else peer.respond()


def test_fields_and_bodies_pass_unchanged_and_nothing_is_added(way):
    fields = [("x-b", "2"), ("X-A", "caf\xe9  1"), ("x-b", "1"), ("Empty", "")]
    client = way.start(reply(201, fields, b"\0down\xff"))

    response = client.request("PUT", way.target("/a%2Fb?x=%20&y"), fields, b"\0up\xff")

    [request] = way.origin.requests
    assert (request.method, request.target, request.body) == ("PUT", "/a%2Fb?x=%20&y", b"\0up\xff")
    assert request.fields == [("Host", way.origin.authority), *fields, ("Content-Length", "4")]
    assert (response.status, response.phrase, response.body) == (201, "Created", b"\0down\xff")
    assert response.fields == [*fields, ("Content-Length", "6")]
    assert_fields(way.task.record(), outcome="ok", status=201, bytes_up=4, bytes_down=6,
                  scheme="https" if way.name == "tls" else "http", path="/a%2Fb")


def test_fields_for_one_hop_stay_on_it(way):
    hop = {"Connection": "X-Hop, Host, Content-Length", "X-Hop": "1", "Keep-Alive": "timeout=5",
           "Proxy-Connection": "keep-alive", "Upgrade": "other"}
    client = way.start(reply(fields=hop))

    response = client.request("POST", way.target(), {
        **hop, "Proxy-Authorization": way.task.login, "TE": "gzip, trailers"}, b"body")

    assert way.origin.requests[0].fields == [
        ("Host", way.origin.authority), ("Content-Length", "4"), ("TE", "trailers"),
        ("Connection", "TE")]
    assert response.fields == [("Content-Length", "2")]


@pytest.mark.parametrize("method, status, fields, length", [
    ("HEAD", 200, {"Content-Length": 50}, "50"),
    ("HEAD", 200, CHUNKED, None),
    ("HEAD", 200, {}, None),
    ("GET", 304, {"Content-Length": 50}, "50"),
    ("GET", 304, CHUNKED, None),
    ("GET", 204, {}, None),
    ("GET", 204, {"Content-Length": 0}, "0"),
    ("GET", 200, {"Content-Length": 0}, "0"),
])
def test_a_response_without_a_body_gets_none(main_way, method, status, fields, length):
    client = main_way.start(first_then_ok(format_response(status, fields)))

    first = client.request(method, main_way.target("/first"))
    second = client.get(main_way.target("/second"))

    assert (first.status, first.get("Content-Length"), first.chunked) == (status, length, False)
    assert (second.status, second.body) == (200, b"ok")
    assert len(main_way.origin.connections) == 1


def test_chunks_and_trailers_pass_in_both_directions(way):
    trailers = b"X-Sum: 7\r\nContent-Length: 1\r\n\r\n"
    body = b"5;ext=1\r\nhello\r\n" + chunk(b" world") + b"0\r\n" + trailers
    client = way.start(first_then_ok(format_response(200, CHUNKED, body)))

    response = client.request("POST", way.target("/first"), CHUNKED, body)

    for message in (response, way.origin.requests[0]):
        assert (message.body, message.trailers) == (b"hello world", [("X-Sum", "7")])
    assert client.get(way.target("/second")).status == 200
    assert len(way.origin.connections) == 1


def test_a_request_is_the_same_wherever_it_is_split(main_way):
    client = main_way.start()
    body = chunk(b"abc") + chunk(b"de") + b"0\r\nT: 1\r\n\r\n"
    data = client.format("POST", main_way.target(), CHUNKED, body)

    for split in range(1, len(data)):
        client.send(data[:split])
        client.send(data[split:])
        assert client.read_response().status == 200

    seen = [(request.body, request.trailers) for request in main_way.origin.requests]
    assert seen == [(b"abcde", [("T", "1")])] * (len(data) - 1)


def test_an_empty_body_keeps_its_length_and_no_body_gains_none(way):
    client = way.start()

    client.request("POST", way.target(), body=b"")
    client.request("POST", way.target())

    assert [request.get("Content-Length") for request in way.origin.requests] == ["0", None]
    assert not any(request.chunked for request in way.origin.requests)


def test_a_repeated_equal_length_becomes_one(way):
    client = way.start()

    client.request("POST", way.target(), [("Content-Length", 2), ("content-length", 2)], b"hi")

    assert way.origin.requests[0].values("Content-Length") == ["2"]


def test_pipelined_requests_are_each_judged_and_answered_in_order(gateway, origins):
    api = origins.https("api.test", echo_target)
    task = gateway.allow(api.rule(paths=["/ok/*"]))
    client = task.open(api)
    paths = [f"/{'no' if number % 3 == 1 else 'ok'}/{number}" for number in range(300)]

    client.send(b"".join(client.format("POST", path, body=b"x" * 500) + b"\r\n" for path in paths))
    client.half_close()
    responses = [client.read_response() for _ in paths]

    allowed = [path for path in paths if path.startswith("/ok")]
    assert [r.status for r in responses] == [200 if path in allowed else 403 for path in paths]
    assert [r.body.decode() for r in responses if r.status == 200] == allowed
    assert [request.target for request in api.requests] == allowed
    assert client.read() == b""
    assert [record["path"] for record in task.records(len(paths))] == paths


def test_the_body_of_a_refused_request_is_never_read_as_a_request(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(methods=["GET"]))
    client = task.open(api)
    smuggled = client.format("GET", "/smuggled")

    refusal = client.request("POST", "/", {"Content-Length": len(smuggled)})
    assert_refused(refusal, "not_allowed", task, api)
    client.send(smuggled)

    assert client.get("/next").status == 200
    assert [request.target for request in api.requests] == ["/next"]


def test_a_refusal_reaches_a_client_that_first_sends_all_of_a_large_body(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(methods=["GET"]))

    response = task.request(api, "POST", body=bytes(16 << 20))

    assert_refused(response, "not_allowed", task, api)
    assert response.get("Connection") == "close"


def test_a_refusal_of_head_has_no_body(gateway, origins):
    api = origins.https("api.test")
    client = gateway.allow(api.rule(methods=["GET"])).open(api)

    assert client.request("HEAD", "/").status == 403
    assert client.get("/").body == b"ok"


def test_interim_responses_pass(way):
    def script(peer):
        request = peer.read_head()
        peer.respond(100, body=None)
        peer.read_body(request)
        peer.respond(103, {"Link": "</a>"}, None)
        peer.respond(body=request.body)
    client = way.start(script=script)

    fields = {"Expect": "100-continue", "Content-Length": 2}
    client.send(client.format("POST", way.target(), fields))
    assert client.read_head().status == 100
    client.send(b"hi")
    response = client.read_response()

    assert [(head.status, head.fields) for head in response.interim] == [(103, [("Link", "</a>")])]
    assert (response.body, response.get("Connection")) == (b"hi", None)
    assert way.task.record()["status"] == 200


def test_a_final_answer_to_expect_reaches_the_client_before_any_body(way):
    def script(peer):
        peer.read_head()
        peer.respond(401, body=b"who?")
        peer.read_until_closed()
    client = way.start(script=script)

    response = client.request("POST", way.target(), {"Expect": "100-continue", "Content-Length": 9})

    assert (response.status, response.body, response.interim) == (401, b"who?", [])
    assert response.get("Connection") == "close"
    assert_fields(way.task.record(), outcome="ok", status=401, bytes_up=0)


def test_an_early_error_survives_the_upstream_closing_on_the_rest(way):
    def script(peer):
        peer.read_head()
        peer.respond(413, body=b"too large")
    client = way.start(script=script)

    response = client.request("POST", way.target(), body=bytes(16 << 20))

    assert (response.status, response.body) == (413, b"too large")
    assert_fields(way.task.record(), outcome="ok", status=413)


def test_an_upstreams_own_error_passes_as_it_is(way):
    response = way.start(reply(500, body=b"theirs")).get(way.target())

    assert (response.status, response.body, response.get("Proxy-Status")) == (500, b"theirs", None)
    assert_fields(way.task.record(), outcome="ok", status=500, reason=None)


def test_a_body_that_ends_by_closing_arrives_whole(way):
    def handler(peer, request):
        peer.send(b"HTTP/1.0 200 OK\r\n\r\nuntil the end")
        peer.close()
    client = way.start(handler)

    response = client.get(way.target())

    assert response.body == b"until the end"
    assert_fields(way.task.record(), outcome="ok", bytes_down=13)
    if way.name != "tls":
        assert response.chunked
        assert client.get(way.target()).body == b"until the end"


def test_an_http_1_0_client_gets_no_chunks_and_no_interim_response(way):
    def handler(peer, request):
        peer.respond(103, body=None)
        peer.respond(200, CHUNKED, chunk(b"old ") + chunk(b"client") + b"0\r\nT: 1\r\n\r\n")
    client = way.start(handler)
    login = f"Proxy-Authorization: {way.task.login}\r\n"

    client.send(f"GET {way.target('/old')} HTTP/1.0\r\n{login}\r\n".encode())
    response = client.read_response()

    assert (response.interim, response.chunked, response.body) == ([], False, b"old client")
    assert way.origin.requests[0].get("Host") == way.origin.authority


def test_an_http_1_0_client_may_keep_its_connection(way):
    client = way.start()

    kept = client.request("GET", way.target(), {"Connection": "keep-alive"}, version="HTTP/1.0")
    last = client.request("GET", way.target(), version="HTTP/1.0")

    assert (kept.get("Connection"), last.get("Connection")) == ("keep-alive", "close")
    assert client.read() == b""


@pytest.mark.parametrize("method, suffix, target", [
    ("GET", "", "/"), ("GET", "?a=1", "/?a=1"), ("OPTIONS", "", "*"), ("GET", "//x", "//x")])
def test_a_url_becomes_the_target_that_the_origin_expects(gateway, origins, method, suffix, target):
    api = origins.https("api.test", echo_target)

    response = gateway.allow(api.rule()).client().request(method, api.url(suffix))

    assert response.body.decode() == target


@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])
def test_host_gains_no_default_port(gateway, origins, scheme, port):
    try:
        api = getattr(origins, scheme)("xn--bcher-kva.test", address="127.0.44.3", port=port)
    except OSError as error:
        pytest.skip(f"cannot listen on port {port}: {error}")
    client = gateway.allow(api.rule(host=api.name)).client()

    client.get(f"{scheme}://{api.name}/")
    client.get(f"{scheme}://{api.authority}/", {"Host": api.name})
    client.get(f"{scheme}://bücher.test/".encode().decode("latin-1"))

    assert [request.get("Host") for request in api.requests] == [api.name] * 3
