"""The main job, and the shape of a test: what the client saw, the origin saw, and the log says."""

from harness import API_KEY, API_KEY_SOURCE, assert_fields, assert_refused, reply


def test_the_api_gets_the_key_that_the_sandbox_never_holds(gateway, origins):
    api = origins.https("api.test", reply(body=b"hello"))
    secret = {"from": API_KEY_SOURCE, "hosts": ["api.test"], "inject": "bearer", "env": "API_KEY"}
    task = gateway.allow(api.rule(secret="api"), secrets={"api": secret})

    with task.open(api) as client:
        response = client.get("/v1/models", {"Authorization": f"Bearer {task.env['API_KEY']}"})

    assert (response.status, response.body) == (200, b"hello")
    assert API_KEY not in str(task.data)
    [request] = api.requests
    assert request.get("Authorization") == f"Bearer {API_KEY}"
    assert_fields(task.record(), kind="request", host="api.test", path="/v1/models", outcome="ok",
                  status=200, secret="api", bytes_down=5)


def test_any_other_host_is_refused_before_it_is_looked_up(gateway, origins, dns):
    api, other = origins.https("api.test"), origins.https("other.test")
    task = gateway.allow(api.rule())

    response = task.client().connect(other.authority)

    assert_refused(response, "not_allowed", task, other, kind="tunnel", host="other.test")
    assert dns.questions == []
