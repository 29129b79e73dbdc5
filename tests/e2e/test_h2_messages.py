"""A message means the same on both sides, whichever version each speaks."""

import concurrent.futures
import random

from harness import PATIENCE, Code, Reset, assert_fields, format_response, h2_frames, reply
from pairings import (abort_of, every_h2_client, every_h2_pairing, every_h2_upstream,
                      every_pairing, lower_trailers, ordinary_fields, pairings, take)

FIELDS = [("x-b", "1"), ("x-a", "caf\xe9 \t\"x\""), ("x-b", "2"), ("x-empty", ""),
          ("x-long", "v" * 20000)]


def echo(stream, request):
    stream.send_head()
    for piece in stream.body_pieces(request):
        stream.send_data(piece)
    stream.end()


@pairings("h1-h1", "h1-h2", "h2-h1", "h2-h2", "h2c-h2c")
def test_a_request_and_its_response_pass_unchanged(gateway, origins, pairing):
    returned = [*FIELDS, ("set-cookie", "a=1"), ("set-cookie", "b=2")]
    route = pairing.start(gateway, origins, reply(201, returned, b"made"))

    response = route.request("PATCH", "/a%2Fb?q=1", FIELDS, b"payload")

    [request] = route.origin.requests
    assert (request.method, request.target, request.body) == ("PATCH", "/a%2Fb?q=1", b"payload")
    assert (ordinary_fields(request), request.get("Content-Length")) == (FIELDS, "7")
    assert (response.status, response.body) == (201, b"made")
    assert (ordinary_fields(response), response.get("Content-Length")) == (returned, "4")
    scheme = "https" if route.origin.tls_context else "http"
    if pairing.h2_upstream:
        assert_fields(request.pseudo, **{":scheme": scheme, ":authority": route.origin.authority})
    assert request.get("Host") == (None if pairing.h2_upstream else route.origin.authority)
    assert_fields(route.task.record(), kind="request", outcome="ok", method="PATCH", scheme=scheme,
                  host="api.test", port=route.origin.port, path="/a%2Fb", query_names=["q"],
                  address="127.0.0.1", status=201, bytes_up=7, bytes_down=4)
    route.finish()


@every_pairing
def test_head_204_and_304_get_no_body_and_no_chunking(gateway, origins, pairing):
    cases = [("HEAD", 200, "1234"), ("HEAD", 200, None), ("HEAD", 404, "9"), ("GET", 204, None),
             ("GET", 304, "1234"), ("GET", 304, None)]

    def handler(stream, request):
        _, status, length = cases[int(request.target[1:])]
        stream.respond(status, {"Content-Length": length} if length else {}, None)
    route = pairing.start(gateway, origins, handler)

    for index, (method, status, length) in enumerate(cases):
        response = route.request(method, f"/{index}")
        assert (response.status, response.body, response.chunked) == (status, b"", False)
        assert response.get("Content-Length") == length

    route.finish()
    assert len(route.task.records(outcome="ok", bytes_down=0)) == len(cases)


@every_h2_upstream
def test_a_bodiless_response_may_end_in_a_frame_of_its_own(gateway, origins, pairing):
    def handler(stream, request):
        stream.send_head(int(request.target[1:]))
        stream.connection.ping()
        stream.end()
    route = pairing.start(gateway, origins, handler)

    for method, status in [("HEAD", 200), ("GET", 204), ("GET", 304)]:
        response = route.request(method, f"/{status}")
        assert (response.status, response.body, response.chunked) == (status, b"", False)

    route.finish()
    assert len(route.task.records(outcome="ok")) == 4


@every_pairing
def test_no_body_stays_no_body_and_an_empty_one_stays_empty(gateway, origins, pairing):
    route = pairing.start(gateway, origins, reply(body=b""))

    responses = [route.request("GET"), route.request("POST", body=b"")]
    stream = route.begin("POST")
    stream.end()
    responses.append(stream.read_response())

    get, empty, unknown = route.origin.requests
    assert (get.chunked, get.get("Content-Length")) == (False, None)
    assert not pairing.h2_upstream or get.ends_stream
    assert (empty.chunked, empty.get("Content-Length")) == (False, "0")
    assert unknown.body == b""
    assert [(one.get("Content-Length"), one.body) for one in responses] == [("0", b"")] * 3
    route.finish()


@every_h2_upstream
def test_a_response_that_ends_with_its_head_needs_no_length(gateway, origins, pairing):
    route = pairing.start(gateway, origins, reply(body=None))

    response = route.request()

    assert (response.status, response.body) == (200, b"")
    route.finish()


@every_pairing
def test_bodies_of_unknown_length_flow_both_ways_at_once(gateway, origins, pairing):
    route = pairing.start(gateway, origins, script=echo)
    stream = route.begin()
    response = stream.read_head()
    pieces = stream.body_pieces(response)

    for word in (b"one", b"2", b"three"):
        stream.send_data(word)
        assert take(pieces, len(word)) == word
    stream.end()

    assert list(pieces) == []
    [request] = route.origin.requests
    assert (request.get("Content-Length"), request.chunked) == (None, not pairing.h2_upstream)
    assert (response.get("Content-Length"), response.chunked) == (None, not pairing.h2_client)
    assert_fields(route.task.record(), outcome="ok", bytes_up=9, bytes_down=9)
    route.finish(h1_reconnects=response.get("Connection") == "close")


@every_pairing
def test_trailers_pass_both_ways_with_a_body_or_without(gateway, origins, pairing):
    route = pairing.start(gateway, origins, lambda stream, request: (
        stream.send_head(), stream.send_data(request.body), stream.end(request.trailers)))
    trailers = [("x-sum", "1"), ("x-note", "n" * 20000), ("x-sum", "2")]

    for body in (b"data", b"", bytes(60000)):
        stream = route.begin(fields={"TE": "trailers"})
        stream.send_data(body)
        stream.end(trailers)
        response = stream.read_response()

        request = route.origin.requests[-1]
        assert (request.body, lower_trailers(request)) == (body, trailers)
        assert (response.body, lower_trailers(response)) == (body, trailers)
        assert request.get("TE") == "trailers"
    route.finish()


@every_h2_pairing
def test_announced_trailers_pass_after_a_body_with_a_length(gateway, origins, pairing):
    def send(stream):
        stream.send_data(b"data")
        stream.end({"x-sum": "1"})

    def fields(h2_sender):
        return {"Trailer": "x-sum", **({"Content-Length": 4} if h2_sender else {})}

    def handler(stream, request):
        stream.send_head(200, fields(pairing.h2_upstream))
        send(stream)
    route = pairing.start(gateway, origins, handler)

    send(stream := route.begin(fields=fields(pairing.h2_client)))

    for message in (stream.read_response(), route.origin.requests[0]):
        assert (message.body, lower_trailers(message)) == (b"data", [("x-sum", "1")])
    route.finish()


@pairings("h1-h2", "h2-h1")
def test_unannounced_trailers_do_not_spill_past_a_length(gateway, origins, pairing):
    def send(stream):
        stream.send_data(b"data")
        stream.end({"x-sum": "1"})

    def handler(stream, request):
        stream.send_head(200, {"Content-Length": 4})
        send(stream)
    route = pairing.start(gateway, origins, handler)

    send(stream := route.begin(fields={"Content-Length": 4}))

    assert (stream.read_response().body, route.origin.requests[0].body) == (b"data", b"data")
    route.finish()


@every_pairing
def test_interim_responses_pass_and_continue_comes_from_the_upstream(gateway, origins, pairing):
    def script(stream, request):
        stream.send_head(103, {"link": "</a>"})
        stream.send_head(100)
        stream.respond(body=stream.read_body(request).body.upper())
    route = pairing.start(gateway, origins, script=script)

    stream = route.begin("PUT", "/", {"Expect": "100-continue", "Content-Length": 4})
    hints, go_on = stream.read_head(), stream.read_head()
    stream.send_data(b"data")
    stream.end()

    assert (hints.status, hints.get("Link"), go_on.status) == (103, "</a>", 100)
    assert stream.read_response().body == b"DATA"
    assert route.origin.requests[0].get("Expect") == "100-continue"
    assert_fields(route.task.record(), outcome="ok", status=200)
    route.finish()


@every_pairing
def test_a_401_arrives_before_the_expected_body_is_sent(gateway, origins, pairing):
    route = pairing.start(gateway, origins, script=reply(401, body=b"who?"))

    stream = route.begin("PUT", "/", {"Expect": "100-continue", "Content-Length": 1 << 20})
    response = stream.read_response()

    assert (response.status, response.body, response.interim) == (401, b"who?", [])
    assert_fields(route.task.record(), outcome="ok", status=401, bytes_up=0)
    route.finish(h1_reconnects=True)


@every_h2_pairing
def test_an_upload_goes_on_after_an_early_success(gateway, origins, pairing):
    uploaded = concurrent.futures.Future()

    def script(stream, request):
        stream.respond(202)
        uploaded.set_result(stream.read_body(request).body)
    route = pairing.start(gateway, origins, script=script)
    body = random.Random(1).randbytes(1 << 20)

    stream = route.begin("PUT", "/", {"Content-Length": len(body)})
    assert (response := stream.read_response()).status == 202
    stream.send_data(body)
    stream.end()

    assert uploaded.result(PATIENCE) == body
    assert_fields(route.task.record(), outcome="ok", bytes_up=len(body))
    route.finish(h1_reconnects=response.get("Connection") == "close")


@every_h2_upstream
def test_an_upstream_may_answer_and_decline_the_rest_of_an_upload(gateway, origins, pairing):
    def script(stream, request):
        stream.respond(int(request.target[1:]), body=b"enough")
        stream.reset(Code.NO_ERROR)
    route = pairing.start(gateway, origins, script=script)

    for status in (200, 413):
        stream = route.begin("PUT", f"/{status}", {"Content-Length": 1 << 20})
        stream.send_data(b"some")
        response = stream.read_response()

        assert (response.status, response.body) == (status, b"enough")
        assert_fields(route.task.record(status=status), outcome="ok")
        if pairing.h2_client:
            assert stream.wait_for_reset() == Code.NO_ERROR
        else:
            route.reconnect()
    route.finish()


@pairings("h1-h2", "h2-h1", "h2-h2", "h2c-h2c")
def test_large_bodies_arrive_whole(gateway, origins, pairing):
    route = pairing.start(gateway, origins, lambda stream, request: stream.respond(
        body=request.body[::-1]))
    body = random.Random(2).randbytes((12 << 20) + 1)

    response = route.request("PUT", body=body)

    assert [route.origin.requests[0].body == body, response.body == body[::-1]] == [True, True]
    assert_fields(route.task.record(), outcome="ok", bytes_up=len(body), bytes_down=len(body))
    route.finish()


@pairings("h2-h2")
def test_a_large_body_is_echoed_while_it_is_sent(gateway, origins, pairing):
    route = pairing.start(gateway, origins, script=echo)
    body = random.Random(3).randbytes(8 << 20)
    stream = route.begin()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(stream.send_data, body, end=True)
        is_whole = stream.read_response().body == body
        sending.result()

    assert is_whole
    route.finish()


@every_h2_client
def test_cookie_crumbs_are_joined(gateway, origins, pairing):
    route = pairing.start(gateway, origins)

    route.request(fields=[("cookie", "a=1"), ("x-between", "1"), ("cookie", "b=2; c=3")])

    crumbs = route.origin.requests[0].values("Cookie")
    assert "; ".join(crumbs) == "a=1; b=2; c=3"
    assert pairing.h2_upstream or len(crumbs) == 1
    route.finish()


@pairings("h1-h2", "h2-h1")
def test_fields_of_an_http1_connection_do_not_reach_http2(gateway, origins, pairing):
    fields = {"Connection": "keep-alive, X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5",
              "Proxy-Connection": "keep-alive", "Upgrade": "h2c", "X-Kept": "1"}
    route = pairing.start(gateway, origins, reply(200, fields if pairing.h2_client else {}))

    response = route.request(fields={} if pairing.h2_client else {**fields, "TE": "gzip"})

    message = response if pairing.h2_client else route.origin.requests[0]
    assert message.fields[:1] == ordinary_fields(message) == [("x-kept", "1")]
    route.finish()


@pairings("h2-h2")
def test_white_space_around_a_value_is_trimmed_as_in_http1(gateway, origins, pairing):
    route = pairing.start(gateway, origins, reply(200, {"x-loose": "\t2 "}))

    response = route.request(fields={"x-loose": " 1\t"})

    assert (route.origin.requests[0].get("x-loose"), response.get("x-loose")) == ("1", "2")
    route.finish()


@every_h2_client
def test_padding_priorities_and_continuations_change_nothing(gateway, origins, pairing):
    route = pairing.start(gateway, origins)
    client, stream = route.client, route.client.new_stream()
    head = h2_frames.block(client.head("POST", "/", {"content-length": 4}))

    client.send(h2_frames.headers(stream.id, head, size=len(head) // 3)
                + h2_frames.frame(h2_frames.PRIORITY, 0, stream.id, bytes(5))
                + h2_frames.frame(0xEE, 0, stream.id, b"unknown")
                + h2_frames.frame(h2_frames.DATA, h2_frames.PADDED, stream.id, b"\3data\0\0\0")
                + h2_frames.frame(h2_frames.DATA, h2_frames.END_STREAM, stream.id))

    assert (stream.read_response().body, route.origin.requests[0].body) == (b"ok", b"data")
    assert_fields(route.task.record(), outcome="ok", bytes_up=4)


@every_h2_pairing
def test_options_may_ask_about_the_whole_server(gateway, origins, pairing):
    route = pairing.start(gateway, origins)

    assert route.request("OPTIONS", "*").status == 200

    assert route.origin.requests[0].target == "*"
    route.finish()


@pairings("h2-h1")
def test_a_body_that_ends_with_its_tls_is_whole_only_after_close_notify(gateway, origins, pairing):
    def handler(stream, request):
        stream.send(format_response(200) + b"whole?")
        stream.close() if request.target == "/alert" else stream.drop()
    route = pairing.start(gateway, origins, handler)

    assert route.request("GET", "/alert").body == b"whole?"
    abort = abort_of(route.request, "GET", "/none")

    assert isinstance(abort, Reset) and abort.code != Code.NO_ERROR
    assert abort.partial == b"whole?"
    route.finish()


def test_an_http10_client_gets_no_chunks_from_an_http2_upstream(gateway, origins):
    api = origins.h2(handler=lambda stream, request: (
        stream.send_head(103), stream.send_head(), stream.send_data(b"data"), stream.end({"a": 1})))
    client = gateway.allow(api.rule()).open(api)

    response = client.request("GET", "/", version="HTTP/1.0")

    assert (response.body, response.chunked, response.interim) == (b"data", False, [])
