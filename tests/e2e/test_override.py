"""A method that a request names in a field or its query is judged like its real one."""

from harness import API_KEY, API_KEY_SOURCE, assert_refused

SECRETS = {"api": {"from": API_KEY_SOURCE, "hosts": ["api.test"]}}


def overriding(method):
    """Each (path, fields) that overrides a request's method."""
    for name in ("X-HTTP-Method-Override", "x_method_override", "X.HTTP.Method"):
        yield "/", {name: method}
    for name in ("_method", "a=1;%5Fmethod", "$httpMethod"):
        yield f"/?{name}={method}", {}


def test_an_allow_must_cover_both_methods(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(methods=["GET", "POST"]))
    client = task.open(api)

    for path, fields in overriding("DELETE"):
        record = assert_refused(client.request("POST", path, fields), "not_allowed", task, api)
        assert "overrides its method to DELETE" in record["detail"]
    for path, fields in overriding("get"):
        assert client.request("POST", path, fields).status == 200


def test_a_deny_catches_the_override_and_any_that_is_unclear(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(), deny=[{"host": "api.test", "methods": ["DELETE"]}])
    client = task.open(api)

    for path, fields in [*overriding("delete"), *overriding("%44ELETE"), *overriding("PUT,DELETE"),
                         ("/?_method=PUT", {"X-HTTP-Method": "PATCH"})]:
        assert_refused(client.request("POST", path, fields), "denied_by_rule", task, api)


def test_without_a_method_rule_any_override_passes(gateway, origins):
    api = origins.https("api.test")

    assert gateway.allow(api.rule()).request(api, path="/?_method=a+b").status == 200


def test_an_override_cannot_borrow_another_methods_secret(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(), api.rule(methods="read", secret="api"), secrets=SECRETS)
    client = task.open(api)

    for path, fields in overriding("DELETE"):
        assert_refused(client.get(path, fields), "not_allowed", task, api)


def test_an_override_to_trace_gets_no_secret(gateway, origins):
    api = origins.https("api.test")
    client = gateway.allow(api.rule(secret="api"), secrets=SECRETS).open(api)

    for path, fields in overriding("trace"):
        assert client.get(path, fields).status == 200

    assert API_KEY.encode() not in api.received


def test_an_overridden_get_is_never_sent_twice(gateway, origins):
    api = origins.https("api.test", script=lambda peer: (
        peer.read_request(), peer.respond(), peer.read_request()))
    task = gateway.allow(api.rule())
    client = task.open(api)
    client.get("/")

    assert_refused(client.get("/?_method=POST"), "bad_response", task)
    assert len(api.requests) == 2


def test_an_override_in_a_trailer_is_dropped(gateway, origins):
    api = origins.https("api.test")
    task = gateway.allow(api.rule(methods=["POST"]))

    task.request(api, "POST", "/", {"Transfer-Encoding": "chunked"},
                 b"0\r\nX-HTTP-Method-Override: DELETE\r\nX-Sum: 1\r\n\r\n")

    assert api.requests[0].trailers == [("X-Sum", "1")]
