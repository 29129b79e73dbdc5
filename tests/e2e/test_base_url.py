"""http://GATEWAY/HOST/path is https://HOST/path, and a placeholder says whose request it is."""

import threading

import pytest

from entrances import curl
from harness import (API_KEY, API_KEY_SOURCE, PATIENCE, assert_fields, assert_refused, chunk, reply,
                     websocket)
from harness.client import basic

SOURCE = "127.0.0.77"
UNKNOWN = "thplaceholder" + "0" * 48
HOST = {"Host": "gateway.test:3128"}


def start(gateway, api, *rules, inject="bearer", **fields):
    secret = {"from": API_KEY_SOURCE, "hosts": ["api.test"], "env": "KEY", "inject": inject}
    return gateway.allow(api.rule(secret="api", **fields), *rules, secrets={"api": secret})


def bearer(task):
    return {**HOST, "Authorization": f"Bearer {task.env['KEY']}"}


def test_curl_needs_only_the_base_url_and_the_placeholder(gateway, origins):
    api = origins.https()
    task = start(gateway, api)
    assert task.data["base_url"] == "http://%s:%d" % gateway.address

    done = curl(gateway, "--oauth2-bearer", task.env["KEY"], "-d", "hello",
                f"{task.data['base_url']}/{api.authority}/v1/chat")

    [request] = api.requests
    assert (done.stdout, request.target, request.body) == ("ok", "/v1/chat", b"hello")
    assert request.get("Host") == api.authority
    assert request.get("Authorization") == f"Bearer {API_KEY}"
    assert_fields(task.record(), kind="request", via="base_url", scheme="https", host="api.test",
                  port=api.port, path="/v1/chat", secret="api", outcome="ok")


def test_the_rest_passes_byte_for_byte(gateway, origins):
    api = origins.https()
    task = start(gateway, api)
    client = gateway.client()
    same = ["/", "/@scope%2fname", "//a//b/", "/a?b=%2F/&c=?", "/?", "/other.test/x"]
    cases = [*zip(same, same), ("", "/"), ("?a=/b", "/?a=/b")]

    for rest, _ in cases:
        assert client.get(f"/{api.authority}{rest}", bearer(task)).status == 200

    assert [request.target for request in api.requests] == [target for _, target in cases]
    assert b"gateway.test" not in api.received


def test_a_placeholder_identifies_from_wherever_a_key_goes(gateway, origins):
    api = origins.https()
    task = start(gateway, api, inject=["bearer", "header:X-Key", "query:appid", "basic:me"])
    own = task.env["KEY"]
    cases = [("", {name: own}) for name in ["X-Api-Key", "api-key", "X-Goog-Api-Key", "X-Key"]]
    cases += [("", {"Authorization": basic("me", own)}), ("", {"Authorization": basic(own, "")})]
    cases += [(f"?{name}={own}", {}) for name in ["key", "access_token", "appid"]]

    for query, fields in cases:
        assert gateway.client().get(f"/{api.authority}/{query}", {**HOST, **fields}).status == 200

    assert len(task.records(len(cases), secret="api")) == len(cases)
    assert own not in str(gateway.all_records())


def test_a_login_or_a_source_will_do_instead(gateway, origins):
    api = origins.https()
    by_login, by_source = start(gateway, api), gateway.create_task("--source", SOURCE)

    for task, client in [(by_login, by_login.client()), (by_source, gateway.client(None, SOURCE))]:
        for fields in [HOST, bearer(task)]:
            assert client.get(f"/{api.authority}/", fields).status == 200
        assert len(task.records(2, via="base_url", secret="api")) == 2

    assert b"Proxy-Authorization" not in api.received


def test_each_request_on_a_connection_says_whose_it_is(gateway, origins):
    api = origins.https()
    tasks = [start(gateway, api), gateway.create_task()]
    client = gateway.client()

    for task in tasks:
        client.get(f"/{api.authority}/{task.id}", bearer(task))
        assert_fields(task.record(), path=f"/{task.id}", outcome="ok")

    assert_refused(client.get(f"/{api.authority}/", HOST), "no_task", gateway)
    assert [len(peer.requests) for peer in api.connections] == [1, 1]


def test_nothing_else_identifies(gateway, origins, dns):
    api = origins.https()
    task = start(gateway, api)
    own = task.env["KEY"]
    near_miss = own[:52] + ("1" if own[52] == "0" else "0") + own[53:]
    cases = [("", {"X-Api-Key": key}) for key in [UNKNOWN, near_miss, own[:-1], task.token]]
    cases += [("", {"User-Agent": own}), (own, {}), (f"?q={own}", {}),
              ("", {"X-Api-Key": own, "Proxy-Authorization": basic(task.id, "wrong")})]

    for rest, fields in cases:
        response = gateway.client().get(f"/{api.authority}/{rest}", {**HOST, **fields})
        assert_refused(response, "no_task", gateway, api, via="base_url")

    assert dns.questions == []


def test_a_placeholder_is_no_proxy_login(gateway, origins):
    api = origins.https()
    task = start(gateway, api)
    fields = {"Authorization": f"Bearer {task.env['KEY']}"}
    client = gateway.client()
    assert client.get("/other.test/", bearer(task)).status == 403

    assert_refused(client.get(api.url(), fields), "no_task", gateway, api)
    assert_refused(client.connect(api.authority, fields), "no_task", gateway, api)


def test_inside_a_connect_a_path_is_only_a_path(gateway, origins):
    api, other = origins.https(), origins.https("other.test")
    task = start(gateway, api, other.rule())

    task.request(api, "GET", f"/{other.authority}/x")

    assert api.requests[0].target == f"/{other.authority}/x"
    assert_fields(task.record(), via=None)
    other.assert_never_dialled()


def test_two_that_disagree_are_refused(gateway, origins):
    api, no_secrets = origins.https(), origins.https("other.test")
    task, other = start(gateway, api, no_secrets.rule()), gateway.create_task("--source", SOURCE)

    for origin in [api, no_secrets]:
        for client, fields, blamed in [
            (other.client(), bearer(task), other),
            (gateway.client(source=SOURCE), bearer(task), other),
            (gateway.client(), {**bearer(task), "X-Api-Key": other.env["KEY"]}, task),
        ]:
            response = client.get(f"/{origin.authority}/", fields)
            assert_refused(response, "foreign_credential", blamed, origin)


def test_a_placeholder_outlives_a_restart_but_not_its_task(gateway, origins):
    api = origins.https()
    live, ended = start(gateway, api), gateway.create_task()
    gateway.cli("task", "end", ended.id)
    gateway.restart()

    assert_refused(gateway.client().get(f"/{api.authority}/", bearer(ended)), "task_ended", ended,
                   api)
    assert gateway.client().get(f"/{api.authority}/", bearer(live)).status == 200


def test_the_policy_and_screening_are_as_ever(gateway, origins, dns):
    api = origins.https()
    task = start(gateway, api, paths=["/v1/**"])

    for target, fields, reason, recorded in [
        ("/Other.Test./v1/x", {}, "not_allowed", {"host": "other.test", "port": 443}),
        ("/api.test/v1/x", {}, "not_allowed", {"port": 443}),
        ("/[::1]:8/v1/x", {}, "not_allowed", {"host": "::1", "port": 8}),
        (f"/{api.authority}/v2/x", {}, "not_allowed", {"path": "/v2/x"}),
        (f"/{api.authority}/v1/../v2/x", {}, "not_allowed", {}),
        (f"/{api.authority}/v1/x", {"X-Api-Key": "sk-theirs"}, "foreign_credential", {}),
    ]:
        response = gateway.client().get(target, {**bearer(task), **fields})
        assert_refused(response, reason, task, api, via="base_url", **recorded)

    assert dns.questions == []


def test_a_malformed_host_becomes_no_other(gateway, origins, dns):
    api = origins.https()
    task = start(gateway, api, api.rule(host="*:*"))

    for target in ["/", "/?a", f"//{api.authority}/", f"/https://me:hunter2@{api.authority}/",
                   f"/me:hunter2@{api.authority}/", f"/me:hun/ter2@{api.authority}/",
                   f"/%61pi.test:{api.port}/", f"/../{api.authority}/", "/api.test:0/",
                   f"/{api.authority}\\x/", f"/127.1:{api.port}/"]:
        response = gateway.client().get(target, bearer(task))
        assert_refused(response, "bad_request", task, api, host=None)

    assert dns.questions == []
    assert "ter2" not in str(gateway.all_records())


def test_the_upstream_is_always_verified_tls(gateway, origins, pki):
    api = origins.https(certificate=pki.issue("other.test"))
    task = start(gateway, api)

    assert_refused(gateway.client().get(f"/{api.authority}/", bearer(task)), "tls_failed", task,
                   api)


@pytest.mark.parametrize("location", ["https://other.test/x", "/v2/x", "x"])
def test_a_redirect_passes_as_it_is(gateway, origins, location):
    api = origins.https(handler=reply(307, {"Location": location}))
    task = start(gateway, api)

    response = gateway.client().get(f"/{api.authority}/v1/", bearer(task))

    assert (response.status, response.get("Location")) == (307, location)


def test_events_arrive_one_by_one(gateway, origins):
    seen = threading.Event()

    def stream(peer, request):
        peer.respond(200, {"Transfer-Encoding": "chunked"}, None)
        peer.send(chunk(b"data: 1\n\n"))
        assert seen.wait(PATIENCE)
        peer.send(chunk(b"data: 2\n\n") + b"0\r\n\r\n")

    api = origins.https(handler=stream)
    task = start(gateway, api)
    client = gateway.client()

    client.send(client.format("POST", f"/{api.authority}/", bearer(task), b"{}"))

    pieces = client.body_pieces(client.read_head())
    assert next(pieces) == b"data: 1\n\n"
    seen.set()
    assert b"".join(pieces) == b"data: 2\n\n"


def test_a_websocket_is_injected_and_relayed(gateway, origins):
    api = origins.https(handler=websocket.echo)
    task = start(gateway, api)
    client, frame = gateway.client(), websocket.Frame(websocket.TEXT, b"hello")

    assert websocket.upgrade(client, f"/{api.authority}/ws", bearer(task)).status == 101
    client.send(frame.encode(masked=True))
    assert websocket.read_frame(client, masked=False) == frame
    client.close()

    assert api.requests[0].get("Authorization") == f"Bearer {API_KEY}"
    assert_fields(task.record(), via="base_url", path="/ws", status=101)
