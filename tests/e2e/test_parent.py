"""Traffic by way of a parent proxy: what the parent is asked, and what it is trusted with."""

import random
from urllib.parse import quote

import pytest

from harness import API_KEY, API_KEY_SOURCE, assert_fields, assert_refused, reply, websocket
from parent_proxy import ESTABLISHED, NAME, USER, Parent

SECRETS = {"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"], "env": "API_KEY"}}
either_scheme = pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])


def names_looked_up(dns):
    return {name for name, _ in dns.questions}


def tunnel_rule(origin, protocol="tcp"):
    return {"host": origin.authority, "protocol": protocol}


# The parent resolves


@either_scheme
def test_https_goes_by_name_and_the_parent_cannot_read_it(gateway, origins, dns, tls):
    api = origins.https("api.test")
    parent = Parent(origins, api, tls=tls)
    task = gateway.allow({"host": api.authority, "secret": "api"}, secrets=SECRETS,
                         upstream=parent.upstream())

    with task.open(api) as client:
        assert [client.get(path).status for path in ("/one", "/two")] == [200, 200]

    assert parent.asked == [f"CONNECT {api.authority}"]
    assert parent.server.requests[0].get("Host") == api.authority
    assert parent.server.connections[0].sni == (NAME if tls else None)
    assert [request.get("Authorization") for request in api.requests] == [f"Bearer {API_KEY}"] * 2
    assert API_KEY.encode() not in parent.server.received
    assert names_looked_up(dns) == {NAME}
    for record in task.records(2):
        assert_fields(record, outcome="ok", host="api.test", secret="api", address=None)


@either_scheme
def test_large_bodies_stay_whole(gateway, origins, tls):
    body = random.randbytes(4 << 20)
    api = origins.https("api.test", lambda peer, request: peer.respond(body=request.body[::-1]))
    task = gateway.allow(api.authority, upstream=Parent(origins, api, tls=tls).upstream())

    assert task.request(api, "POST", body=body).body == body[::-1]


@either_scheme
@pytest.mark.parametrize("kind", ["h2", "h2c"])
def test_http2_is_spoken_to_the_upstream_through_a_tunnel(gateway, origins, kind, tls):
    api = getattr(origins, kind)("api.test")
    parent = Parent(origins, api, tls=tls)
    task = gateway.allow(api.authority, upstream=parent.upstream())

    client = task.open_h2(api)
    assert [client.get(path).status for path in ("/one", "/two")] == [200, 200]

    assert len(api.streams) == 2
    assert parent.asked == [f"CONNECT {api.authority}"]


def test_a_cleartext_websocket_takes_a_tunnel(gateway, origins):
    api = origins.http("api.test", websocket.accept)
    parent = Parent(origins, api)
    task = gateway.allow(api.authority, upstream=parent.upstream())

    assert websocket.upgrade(task.client(), api.url("/live")).status == 101

    assert parent.asked == [f"CONNECT {api.authority}"]
    assert [request.target for request in api.requests] == ["/live"]


@either_scheme
@pytest.mark.parametrize("inside_connect", [False, True])
def test_a_plain_request_goes_to_the_parent_as_a_whole_url(gateway, origins, inside_connect, tls):
    api = origins.http("api.test")
    parent = Parent(origins, api, tls=tls)
    task = gateway.allow(api.authority, upstream=parent.upstream())

    with task.open(api) if inside_connect else task.client() as client:
        for path in ("/a%2Fb?c=d", "/two"):
            response = client.get(path if inside_connect else api.url(path))
            assert response.body == b"by way of the parent"

    assert parent.asked == [f"GET {api.url('/a%2Fb?c=d')}", f"GET {api.url('/two')}"]
    assert len(parent.server.connections) == 1
    api.assert_never_dialled()


@pytest.mark.parametrize("host", ["api.test", "API.test.:8080"])
def test_that_url_names_the_judged_destination_whatever_host_says(gateway, origins, host):
    parent = Parent(origins)
    task = gateway.allow("api.test:8080", upstream=parent.upstream())

    assert task.client().get("http://api.test:8080/", {"Host": host}).status == 200

    assert parent.asked == ["GET http://api.test:8080/"]
    assert parent.server.requests[0].get("Host") == host


@either_scheme
def test_a_tls_tunnel_reaches_the_origins_own_certificate(gateway, origins, pki, tls):
    api = origins.https("api.test")
    task = gateway.allow(tunnel_rule(api, "tls"), upstream=Parent(origins, api, tls=tls).upstream())

    with task.client() as client:
        assert client.connect(api.authority).status == 200
        client.start_tls("api.test", client.tls_context(pki.cert_file))
        assert client.get("/").body == b"ok"

    assert_fields(task.record(), kind="tunnel", outcome="ok", address=None)


@either_scheme
@pytest.mark.parametrize("answer", [
    ESTABLISHED,
    b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\n",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 Open\r\nTransfer-Encoding: chunked\r\n\r\n",
], ids=["usual", "with-a-length", "after-an-interim"])
def test_bytes_that_come_with_the_parents_answer_are_kept(gateway, origins, answer, tls):
    def speak_first(peer):
        peer.read_head()
        peer.send(answer + b"SSH-2.0-test\r\n")
        peer.send(peer.read_to_end().upper())

    parent = Parent(origins, tls=tls, script=speak_first)
    task = gateway.allow({"host": "git.test:22", "protocol": "tcp"}, upstream=parent.upstream())

    client = task.client()
    assert client.connect("git.test:22").status == 200
    assert client.read_through(b"\n") == b"SSH-2.0-test\r\n"
    client.send(b"hello")
    client.half_close()

    assert client.read_to_end() == b"HELLO"
    assert_fields(task.record(), outcome="ok", bytes_up=5, bytes_down=19)


def test_the_parent_hears_nothing_of_what_is_refused(gateway, origins, dns):
    other = origins.http("other.test")
    parent = Parent(origins, other)
    task = gateway.allow("api.test", upstream=parent.upstream())

    assert_refused(task.request(other), "not_allowed", task, other)
    assert_refused(task.client().connect(other.authority), "not_allowed", task, other)

    parent.server.assert_never_dialled()
    assert dns.questions == []


# The upstream is verified from end to end


@either_scheme
def test_a_parent_that_leads_elsewhere_gets_no_secret(gateway, origins, tls):
    impostor = origins.https("impostor.test")
    parent = Parent(origins, tls=tls)
    parent.routes["api.test:443"] = (impostor.address, impostor.port)
    task = gateway.allow({"host": "api.test", "secret": "api"}, secrets=SECRETS,
                         upstream=parent.upstream())

    client = task.client()
    client.connect("api.test:443")
    client.start_tls("api.test")

    assert_refused(client.get("/"), "tls_failed", task, impostor, secret=None)


@pytest.mark.parametrize("resolve", ["parent", "gateway"])
def test_the_parents_certificate_does_not_make_cleartext_safe(gateway, origins, pki, resolve):
    api = origins.http("api.test")
    parent = Parent(origins, api, tls=True, certificate=pki.issue(NAME, "api.test"))
    rule = api.rule() if resolve == "gateway" else {"host": api.authority}
    task = gateway.allow({**rule, "secret": "api"}, secrets=SECRETS,
                         upstream=parent.upstream(resolve=resolve))

    response = task.request(api, fields={"Authorization": f"Bearer {task.env['API_KEY']}"})

    assert response.status == 200
    assert b"GET " in parent.server.received
    assert API_KEY.encode() not in parent.server.received
    assert_fields(task.record(), secret=None)


# Addresses


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("known_by", ["dns", "hosts", "literal"])
def test_the_parent_is_given_the_address_that_was_judged(gateway, origins, known_by, scheme):
    api = getattr(origins, scheme)("127.0.0.1" if known_by == "literal" else "api.test")
    parent = Parent(origins, api)
    upstream = parent.upstream(resolve="gateway" if known_by == "dns" else "parent")
    if known_by == "hosts":
        upstream["hosts"] = {"api.test": "127.0.0.1"}
    task = gateway.allow(api.rule(), upstream=upstream)

    assert task.request(api).body == b"ok"

    assert parent.asked == [f"CONNECT 127.0.0.1:{api.port}"]
    assert api.requests[0].get("Host") == api.authority
    assert_fields(task.record(), outcome="ok", address="127.0.0.1")


@pytest.mark.parametrize("known_by", ["dns", "hosts", "literal"])
def test_an_address_that_no_rule_names_is_still_refused(gateway, origins, known_by):
    api = origins.http("127.0.0.1" if known_by == "literal" else "api.test")
    parent = Parent(origins, api)
    upstream = parent.upstream(resolve="gateway" if known_by == "dns" else "parent")
    if known_by == "hosts":
        upstream["hosts"] = {"api.test": "127.0.0.1"}
    task = gateway.allow("*:*", upstream=upstream)

    assert_refused(task.request(api), "address_refused", task, api, address="127.0.0.1")
    parent.server.assert_never_dialled()


def test_the_next_address_is_tried_when_the_parent_cannot_reach_one(gateway, origins):
    api = origins.http("api.test")
    parent = Parent(origins, api)
    hosts = {"api.test": ["::1", "127.0.0.3", "127.0.0.1"]}
    task = gateway.allow(api.rule(addresses=["::1", "127.0.0.1"]),
                         upstream={**parent.upstream(), "hosts": hosts})

    assert task.request(api).body == b"ok"

    assert parent.asked == [f"CONNECT [::1]:{api.port}", f"CONNECT 127.0.0.1:{api.port}"]
    assert_fields(task.record(), address="127.0.0.1")


def test_an_exception_is_dialled_directly_with_the_usual_checks(gateway, origins):
    named, unnamed = origins.http("a.corp.test"), origins.http("b.corp.test")
    parent = Parent(origins, named, unnamed)
    gateway.env["LOGIN"] = parent.require_login(gateway.new_secret())
    upstream = parent.upstream(**{"except": ["*.corp.test"], "login": "env:LOGIN"})
    task = gateway.allow(named.rule(), unnamed.authority, upstream=upstream)

    assert task.request(named).body == b"ok"
    assert_refused(task.request(unnamed), "address_refused", task, unnamed)

    assert named.requests[0].target == "/"
    assert named.requests[0].get("Proxy-Authorization") is None
    parent.server.assert_never_dialled()


def test_a_rule_that_could_not_be_enforced_stops_the_start(gateway):
    gateway.configure("upstream: {proxy: 'http://parent.test:8080', resolvers: [@RESOLVER@]}\n"
                      "policies:\n  p:\n    allow:\n      - host: api.test\n"
                      "        addresses: [127.0.0.1]\n")

    message = gateway.cli("serve", status=2).stderr

    assert f"{gateway.config_file}:6:20: " in message
    assert "resolve: gateway" in message


@pytest.mark.parametrize("spelling", ["address", "hosts"])
def test_the_parents_own_address_can_be_fixed(gateway, origins, dns, spelling):
    parent = Parent(origins)
    upstream = {"proxy": f"http://127.0.0.1:{parent.server.port}/"}
    if spelling == "hosts":
        upstream = {**parent.upstream(), "hosts": {NAME: "127.0.0.1"}}
    task = gateway.allow("api.test", upstream=upstream)

    assert task.client().get("http://api.test/").body == b"by way of the parent"
    assert dns.questions == []


def test_proxy_variables_of_the_gateways_own_are_not_used(gateway, origins):
    api = origins.http("api.test")
    parent = Parent(origins, api)
    for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "ALL_PROXY"):
        gateway.env[name] = parent.url

    assert gateway.allow(api.rule()).request(api).body == b"ok"
    parent.server.assert_never_dialled()


# The login. When a test ends, its gateway's log and state are searched for the password.


@pytest.mark.parametrize("source", ["env", "file", "url"])
def test_the_login_goes_to_the_parent_and_no_further(gateway, origins, source):
    secure, plain = origins.https("api.test"), origins.http("plain.test")
    parent = Parent(origins, secure)
    password = gateway.new_secret() + ":@/ é"
    login = parent.require_login(password)
    gateway.env["LOGIN"] = login
    (gateway.directory / "login").write_text(login + "\n", encoding="utf-8")
    upstream = {
        "env": parent.upstream(login="env:LOGIN"),
        "file": parent.upstream(login="file:login"),
        "url": {"proxy": f"http://{USER}:{quote(password, safe='')}@{parent.server.authority}"},
    }[source]
    task = gateway.allow(secure.authority, plain.authority, upstream=upstream)

    assert task.request(secure).status == 200
    assert task.request(plain).status == 200

    assert [request.get("Proxy-Authorization") for request in parent.server.requests] == [
        parent.login] * 2
    assert secure.requests[0].get("Proxy-Authorization") is None
    [copy] = gateway.state_dir.glob("audit/**/*.yaml")
    assert parent.server.authority in copy.read_text()


@pytest.mark.parametrize("value, advice", [
    (None, "LOGIN is not set"), ("only-a-password", "USER:PASSWORD"), ("a:b\nc", "second line"),
])
def test_a_login_that_cannot_be_used_stops_the_start(gateway, value, advice):
    gateway.configure("upstream:\n  resolvers: [@RESOLVER@]\n"
                      "  proxy: {url: 'http://parent.test:8080', login: 'env:LOGIN'}")

    message = gateway.cli("serve", status=2, env={"LOGIN": value} if value else {}).stderr

    assert f"{gateway.config_file}:3:50: " in message
    assert advice in message
    assert not value or value not in message


@pytest.mark.parametrize("method", ["TRACE", "trace"])
def test_trace_cannot_fetch_the_login_back(gateway, origins, method):
    parent = Parent(origins)
    gateway.env["LOGIN"] = parent.require_login(gateway.new_secret())
    task = gateway.allow("api.test", upstream=parent.upstream(login="env:LOGIN"))
    client = task.client()
    assert client.get("http://api.test/").status == 200  # which leaves a link in the pool

    response = client.request(method, "http://api.test/", {"Max-Forwards": "0"})

    assert_refused(response, "not_allowed", task)
    assert parent.asked == ["GET http://api.test/"]


def test_an_upstreams_own_error_passes_through_a_tunnel(gateway, origins):
    api = origins.https("api.test", reply(503, body=b"busy"))
    task = gateway.allow(api.authority, upstream=Parent(origins, api).upstream())

    response = task.request(api)

    assert (response.status, response.body) == (503, b"busy")
    assert_fields(task.record(), outcome="ok", status=503)
