"""A parent proxy that fails: the refusal names it, and the gateway never goes round it."""

import socket

import pytest

from harness import Aborted, Authority, assert_fields, assert_refused, wait_until
from parent_proxy import ESTABLISHED, NAME, Parent


@pytest.fixture
def api(origins):
    return origins.http("api.test")


@pytest.fixture
def assert_fails(gateway, api):
    """Asks for a tunnel to `api`, which a direct connection would reach, by way of `url`."""
    def check(url, reason, *words, login=None, **config):
        proxy = {"url": url, "resolve": "gateway", **({"login": login} if login else {})}
        task = gateway.allow(api.rule(protocol="tcp"), upstream={"proxy": proxy}, **config)
        response = task.client().connect(api.authority)
        assert_refused(response, reason, task)
        api.assert_never_dialled()
        for word in (f"the parent proxy {url.split('//')[1]} ", *words):
            assert word in response.json()["detail"]
        return response

    return check


def answering(data):
    def script(peer):
        peer.read_head()
        peer.send(data)

    return script


def stall(peer):
    peer.read_until_closed()


def test_it_is_down(assert_fails, closed_port):
    assert_fails(f"http://{closed_port}", "connect_failed", "could not be reached")


def test_its_name_is_unknown(assert_fails):
    assert_fails("http://nowhere.test:8080", "dns_failed", "could not be looked up")


def test_its_name_gets_no_answer(assert_fails, dns):
    answer = dns.answer
    dns.answer = lambda query: None if "silent" in str(query.q.qname) else answer(query)

    assert_fails("http://silent.test:8080", "dns_failed", "limits.resolve_timeout",
                 limits={"resolve_timeout": "1s"})


def test_it_is_the_gateway_itself(assert_fails):
    with socket.socket() as held:  # both may bind the port, since this one does not listen
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        own = "%s:%d" % held.getsockname()

        assert_fails(f"http://{own}", "connect_failed", "the gateway's own", listen={"proxy": own})


@pytest.mark.parametrize("status", [101, 302, 403, 407, 500, 503, 504])
def test_it_refuses(assert_fails, origins, status):
    parent = Parent(origins, script=answering(b"HTTP/1.1 %d No\r\n\r\n" % status))

    assert_fails(parent.url, "connect_failed", f"answered {status}")


def test_its_words_are_not_repeated(assert_fails, gateway, origins):
    password = gateway.new_secret()
    gateway.env["LOGIN"] = f"gateway:{password}"
    answer = f"HTTP/1.1 407 Not {password}\r\nX-Tried: {password}\r\n\r\n{password}"
    parent = Parent(origins, script=answering(answer.encode()))

    response = assert_fails(parent.url, "connect_failed", "did not accept", login="env:LOGIN")

    assert password not in repr(response)


@pytest.mark.parametrize("answer, reason", [
    (b"", "connect_failed"),
    (b"HTTP/1.1 200 OK\r\nHalf: a he", "connect_failed"),
    (b"SSH-2.0-OpenSSH_9.2\r\n\r\n", "bad_response"),
    (b"HTTP/1.1 200 OK\r\nno colon\r\n\r\n", "bad_response"),
    (b"HTTP/1.1 200 OK\r\nLong: " + b"a" * 70000, "bad_response"),
], ids=["nothing", "half", "not-http", "malformed", "endless"])
def test_it_talks_nonsense(assert_fails, origins, answer, reason):
    assert_fails(Parent(origins, script=answering(answer)).url, reason, "no valid answer")


def test_it_never_answers(assert_fails, origins):
    assert_fails(Parent(origins, script=stall).url, "timeout", "limits.connect_timeout",
                 limits={"connect_timeout": "1s"})


def test_it_never_shakes_hands(assert_fails, origins):
    url = f"https://{Parent(origins, script=stall).server.authority}"

    assert_fails(url, "timeout", "limits.handshake_timeout", limits={"handshake_timeout": "1s"})


@pytest.mark.parametrize("flaw", ["untrusted", "misnamed"])
def test_its_certificate_is_bad(assert_fails, gateway, origins, pki, tmp_path, flaw):
    certificate = Authority(tmp_path).issue(NAME) if flaw == "untrusted" else pki.issue("api.test")
    parent = Parent(origins, tls=True, certificate=certificate)
    gateway.env["LOGIN"] = parent.require_login(gateway.new_secret())

    assert_fails(parent.url, "tls_failed", "did not complete TLS", login="env:LOGIN")

    parent.server.assert_received_nothing()


def test_its_407_to_a_plain_request_is_not_the_clients_to_answer(gateway, origins, api):
    parent = Parent(origins, api)
    parent.require_login("unknown to the gateway")
    task = gateway.allow(api.authority, upstream=parent.upstream())

    response = task.request(api)

    assert_refused(response, "connect_failed", task, api)
    assert f"the parent proxy {parent.server.authority} " in response.json()["detail"]
    assert "407" in response.json()["detail"]


@pytest.mark.parametrize("ending, reason", [("client", "client_closed"), ("task", "task_ended")])
def test_a_wait_for_it_can_be_cut_short(gateway, origins, api, ending, reason):
    parent = Parent(origins, script=stall)
    task = gateway.allow({"host": api.authority, "protocol": "tcp"}, upstream=parent.upstream(),
                         limits={"connect_timeout": "1h"})
    client = task.client()
    client.send(client.format("CONNECT", api.authority))
    wait_until(lambda: b"CONNECT" in parent.server.received, "the parent to be asked")

    client.reset() if ending == "client" else gateway.cli("task", "end", task.id)

    assert_fields(task.record(), reason=reason)
    wait_until(parent.server.connections[0].finished.is_set, "the parent's connection to close")


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_its_reset_in_a_tunnel_is_not_an_end(gateway, origins, tls):
    def script(peer):
        answering(ESTABLISHED)(peer)
        peer.read()
        peer.reset()

    parent = Parent(origins, tls=tls, script=script)
    task = gateway.allow({"host": "db.test:5432", "protocol": "tcp"}, upstream=parent.upstream())
    client = task.client()
    assert client.connect("db.test:5432").status == 200

    client.send(b"go")

    with pytest.raises(Aborted):
        client.read_to_end()
    assert_fields(task.record(), outcome="upstream_error")


def test_a_tunnel_whose_parents_tls_is_cut_does_not_end_cleanly(gateway, origins):
    def script(peer):
        peer.read_head()
        peer.send(ESTABLISHED + b"half")
        peer.read_exactly(4)
        peer.drop()

    parent = Parent(origins, tls=True, script=script)
    task = gateway.allow({"host": "db.test:5432", "protocol": "tcp"}, upstream=parent.upstream())
    client = task.client()
    assert (client.connect("db.test:5432").status, client.read_exactly(4)) == (200, b"half")

    client.send(b"more")

    with pytest.raises(Aborted):
        client.read_to_end()
    assert_fields(task.record(), outcome="upstream_error", reason="bad_response")


@pytest.mark.parametrize("status, said, seen", [
    (200, ["cdn; error=connection_timeout"], 200),
    (503, ["cdn; error=connection_timeout, parent"], 503),
    (503, ["cdn; error=connection_timeout", 'parent; details="no error=here"'], 503),
    (503, ["cdn", 'parent; error=dns_error; details="a, \\"b, c"'], 502),
])
def test_only_the_parents_own_error_is_blamed_on_it(gateway, origins, status, said, seen):
    def script(peer):
        peer.read_request()
        peer.respond(status, [("Proxy-Status", each) for each in said])

    task = gateway.allow("api.test", upstream=Parent(origins, script=script).upstream())

    assert task.client().get("http://api.test/").status == seen
