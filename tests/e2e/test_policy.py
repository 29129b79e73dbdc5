"""Every way in puts each request to the same judge."""

import pytest

from harness import API_KEY_SOURCE, assert_refused
from ways import echo, every_way


@every_way
def test_an_empty_list_allows_nothing_and_a_secret_opens_nothing(gateway, origins, dns, way):
    origin = way.origin(origins)
    secret = {"from": API_KEY_SOURCE, "hosts": [origin.name], "inject": "bearer"}
    task = gateway.allow(secrets={"api": secret})
    way.assert_refuses("not_allowed", task, origin, rule=None)
    assert dns.questions == []


@every_way
def test_a_host_without_a_port_means_80_and_443(gateway, origins, way):
    origin = way.origin(origins)
    task = gateway.allow(origin.rule(host=origin.name))
    assert "80 and 443" in way.assert_refuses("not_allowed", task, origin, port=origin.port)


@every_way
def test_method_and_path_rules_judge_the_request_and_not_its_connect(gateway, origins, dns, way):
    origin = way.origin(origins)
    task = gateway.allow(origin.rule(methods=["POST"], paths=["/v1/*"], why="model calls"))
    for method, path in [("GET", "/v1/x"), ("post", "/v1/x"), ("POST", "/v2/x")]:
        detail = way.assert_refuses("not_allowed", task, origin, method, path, kind="request")
        assert "model calls" in detail
    assert dns.questions == []
    way.assert_passes(task, origin, "POST", "/v1/x")


@every_way
def test_a_deny_wins_and_is_reported_with_its_place(gateway, origins, way):
    origin = way.origin(origins)
    task = gateway.start(f"""\
policies:
  test:
    allow:
      - {{host: "{origin.authority}", addresses: [127.0.0.1], methods: [GET, DELETE]}}
    deny:
      - {{host: "*", methods: [DELETE], why: nothing is deleted}}
""").create_task()
    for method in ["DELETE", "delete"]:
        detail = way.assert_refuses("denied_by_rule", task, origin, method, rule="tollhouse.yaml:6")
        assert "tollhouse.yaml:6 (nothing is deleted)" in detail
    way.assert_passes(task, origin)
    task.record(outcome="ok", rule="tollhouse.yaml:4")


def test_each_request_on_a_connection_is_judged(gateway, origins):
    origin = origins.https()
    task = gateway.allow(origin.rule(paths=["/open"]))
    client = task.open(origin)
    assert client.get("/open").status == 200

    assert_refused(client.get("/shut"), "not_allowed", task, path="/shut")

    assert b"/shut" not in origin.received


@every_way
def test_read_covers_a_git_fetch_and_no_part_of_a_push(gateway, origins, way):
    origin = way.origin(origins)
    task = gateway.allow(origin.rule(methods="read"))
    way.assert_refuses("not_allowed", task, origin, "GET", "/r/info/refs?service=git-receive-pack")
    way.assert_refuses("not_allowed", task, origin, "POST", "/r/git-receive-pack")
    way.assert_refuses("not_allowed", task, origin, "POST", "/r?/git-upload-pack")
    way.assert_passes(task, origin, "GET", "/r/info/refs?service=git-upload-pack")
    way.assert_passes(task, origin, "POST", "/r/git-upload-pack")


@every_way
def test_a_rule_ends_with_its_until(gateway, origins, way):
    past, future = way.origin(origins, "past.test"), way.origin(origins, "future.test")
    task = gateway.allow(past.rule(until="2020-01-31"), future.rule(until="2999-01-31"))
    assert "expired" in way.assert_refuses("not_allowed", task, past)
    way.assert_passes(task, future)


@every_way
def test_the_most_specific_rule_supplies_the_secret(gateway, origins, way):
    origin = way.origin(origins)
    values = {name: gateway.new_secret(name.upper()) for name in ["wide", "narrow"]}
    secrets = {name: {"from": f"env:{name.upper()}", "hosts": [origin.name], "inject": "bearer",
                      "cleartext": True} for name in values}
    task = gateway.allow(origin.rule(secret="wide"), origin.rule(secret="narrow", paths=["/n/*"]),
                         secrets=secrets)
    for name, path in [("wide", "/w"), ("narrow", "/n/x"), ("wide", "/n/x/y")]:
        request = way.assert_passes(task, origin, path=path)
        assert request.get("Authorization") == f"Bearer {values[name]}"
        task.record(path=path, secret=name)


def test_a_tie_between_secrets_stops_the_start(gateway):
    secret = {"from": API_KEY_SOURCE, "hosts": ["api.test"], "inject": "bearer"}
    rules = [{"host": "api.test", "secret": name} for name in ["first", "second"]]
    gateway.configure({"secrets": {"first": secret, "second": secret},
                       "policies": {"test": {"allow": rules}}})
    message = gateway.cli("serve", status=2, env=gateway.env).stderr
    assert "tollhouse.yaml:" in message and "first" in message and "second" in message


def test_a_tcp_rule_relays_bytes_but_allows_no_request(gateway, origins):
    origin = origins.http(script=echo)
    task = gateway.allow(origin.rule(protocol="tcp"))

    response = task.request(origin)
    assert_refused(response, "not_allowed", task, origin, kind="request")
    assert "CONNECT" in response.json()["detail"]

    with task.open(origin) as client:
        client.send(b"\0any bytes")
        assert client.read_exactly(10) == b"\0any bytes"
    task.record(kind="tunnel", outcome="ok")


@pytest.mark.parametrize("protocol", ["tls", "tcp"])
def test_an_http_rule_keeps_a_tunnel_rule_from_hiding_requests(gateway, origins, protocol):
    origin = origins.https()
    task = gateway.allow(origin.rule(protocol=protocol), origin.rule(methods=["GET"]))
    assert_refused(task.request(origin, "PUT"), "not_allowed", task, origin, kind="request")
    assert task.request(origin).status == 200


@pytest.mark.parametrize("protocol", ["tls", "tcp"])
@pytest.mark.parametrize("condition", [{"methods": ["DELETE"]}, {"paths": ["/admin"]}])
def test_a_deny_that_looks_inside_refuses_a_tunnel(gateway, origins, dns, protocol, condition):
    origin = origins.https()
    task = gateway.allow(origin.rule(protocol=protocol), deny=[{"host": "*.test", **condition}])
    response = task.client().connect(origin.authority)
    assert_refused(response, "denied_by_rule", task, origin, kind="tunnel")
    assert dns.questions == []
