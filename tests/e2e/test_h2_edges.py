"""Where HTTP/2 lets the two ends of one exchange get far apart, and the switches for it."""

import threading
from ipaddress import ip_address

import pytest

import socks5
from harness import Code, H2Client, Setting, assert_fields, assert_refused, reply, wait_until
from harness import h2_frames as frames
from pairings import Pairing, every_h2_upstream, take

H2_H2 = Pairing("h2-h2")
LARGE_FIELDS = [("x-large", "~" * 3900)] * 16  # one byte each, once the first is in the table


def test_a_reader_that_is_far_behind_may_acknowledge_in_small_steps(gateway, origins):
    api = origins.https(handler=reply(body=bytes(3 << 20)))
    client = gateway.allow(api.rule()).open_h2(api, settings={Setting.INITIAL_WINDOW_SIZE: 4 << 20})
    stream = client.ask()
    client.wait(lambda: stream.peer_ended, "the whole response")

    client.send((frames.window_update(0, 4096) + frames.window_update(stream.id, 4096)) * 768)

    client.ping()
    assert client.goaway is None


def test_heads_do_not_pile_up_for_an_upstream_that_has_stopped_reading(gateway, origins):
    api = origins.h2()
    task = gateway.allow(api.rule(), workers=1)
    client = task.open_h2(api)
    assert client.get().status == 200
    [session] = api.sessions

    with session.changed:  # which its reader needs
        for _ in range(4):
            streams = [client.ask("GET", "/", LARGE_FIELDS) for _ in range(100)]
            client.ping()
            for stream in streams:
                stream.reset()
        task.records(401)

    assert client.get("/last").status == 200
    assert len(api.requests) < 300  # no more than the sockets' buffers had taken


def test_too_large_a_head_counts_as_a_reset(gateway, origins):
    api = origins.h2()
    client = gateway.allow(api.rule(), limits={"resets": 1, "head": "32KiB"}).open_h2(api)

    client.send(b"".join(
        frames.headers(client.new_stream().id, frames.block(client.head() + LARGE_FIELDS), True)
        for _ in range(3)))

    assert client.wait_until_closed() == Code.ENHANCE_YOUR_CALM
    api.assert_received_nothing()


def test_a_queued_body_does_not_leave_once_its_task_has_ended(gateway, origins):
    api = origins.h2(script=lambda stream: None, settings={Setting.INITIAL_WINDOW_SIZE: 0})
    task = gateway.allow(api.rule(), workers=1)
    client = task.open_h2(api)
    client.ask()
    wait_until(lambda: api.sessions and api.sessions[0].settings_acknowledged, "the settings")
    client.begin().send_data(bytes(60000))
    client.ping()
    wait_until(lambda: len(api.streams) == 2, "the second request")
    [session], upload = api.sessions, api.streams[1]
    session.settings = {}

    gateway.cli("task", "end", task.id)
    session.send_if_open(frames.window_update(upload.id, 60000))

    session.wait(lambda: session.ending, "the connection to close")
    with pytest.raises(type(upload.error)):
        next(upload.body_pieces(upload.head))


@every_h2_upstream
@pytest.mark.parametrize("status, body", [(204, b""), (200, b"whole")])
def test_a_client_may_leave_before_the_end_is_confirmed(gateway, origins, pairing, status, body):
    def script(stream, request):
        stream.send_head(status, {"content-length": len(body)} if body else {})
        stream.send_data(body)

    route = pairing.start(gateway, origins, script=script)
    stream = route.ask()
    head = stream.read_head()
    assert take(stream.body_pieces(head), len(body)) == body

    route.client.close()

    assert_fields(route.task.record(), outcome="ok", status=status)
    assert route.origin.streams[0].wait_for_reset() == Code.CANCEL


def test_a_client_may_drop_its_request_once_the_response_is_whole(gateway, origins):
    route = H2_H2.start(gateway, origins, script=lambda stream, request: stream.respond())
    stream = route.begin()
    assert stream.read_response().body == b"ok"

    stream.reset(Code.NO_ERROR)

    assert_fields(route.task.record(), outcome="ok", status=200)
    upstream = route.origin.streams[0]
    assert (upstream.wait_for_reset(), upstream.peer_ended) == (Code.CANCEL, False)


def test_an_upload_too_large_to_replay_reaches_an_upstream_that_wants_http_1(gateway, origins):
    refused = threading.Event()

    def handler(peer, request):
        if request.version == "HTTP/2":
            refused.set()
            peer.reset(Code.HTTP_1_1_REQUIRED)
        else:
            peer.respond(body=b"%d" % len(request.body))

    api = origins.h2(handler=handler)
    client = gateway.allow(api.rule(), limits={"replay": "1KiB"}).open_h2(api)

    assert client.ask("POST", "/", body=bytes(2000)).wait_for_reset() == Code.REFUSED_STREAM
    assert refused.is_set()
    assert client.request("POST", "/", body=bytes(2000)).body == b"2000"


def test_http_2_can_be_withheld_from_clients(gateway, origins):
    api = origins.h2()
    client = gateway.allow(api.rule(), listen={"proxy": "127.0.0.1:0", "http2": False}).client()
    client.connect(api.authority)
    context = client.tls_context()
    context.set_alpn_protocols(["h2", "http/1.1"])

    client.start_tls(api.name, context)

    assert (client.tls.selected_alpn_protocol(), client.get("/").status) == ("http/1.1", 200)
    assert api.requests[0].version == "HTTP/2"


def test_http_2_can_be_withheld_from_upstreams(gateway, origins):
    api = origins.h2()
    client = gateway.allow(api.rule(), upstream={"http2": False}).open_h2(api)

    assert client.get().status == 200
    assert api.requests[0].version == "HTTP/1.1"


def test_cleartext_http_2_to_a_socks5_address_takes_its_first_authority(gateway, origins):
    api = origins.h2c()
    decoy = origins.http("decoy.test", address="127.0.0.9", port=api.port)
    task = gateway.allow(api.rule(addresses=["127.0.0.0/8"]))
    client = H2Client(socks5.connect(socks5.log_in(task), api, ip_address("127.0.0.9"))).start()

    assert client.get().body == b"ok"
    assert_refused(client.get("/", {":authority": decoy.authority}), "host_mismatch", task)

    assert_fields(task.record(outcome="ok"), host="api.test", address="127.0.0.1", via="socks5")
    decoy.assert_never_dialled()
