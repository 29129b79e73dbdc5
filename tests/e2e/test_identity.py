"""Which task a connection stays with, and that its login goes no further than the gateway."""

from harness import assert_refused, wait_until

SOURCE = "127.0.0.77"


def connections(gateway, task):
    return gateway.cli_json("task", "show", task.id)[0]["connections"]


def test_silent_connections_from_a_source_count_against_its_task(gateway, origins):
    api = origins.http("api.test")
    gateway.allow(api.rule(), policy_limits={"connections": 2}, limits={"head_timeout": "1h"})
    task = gateway.create_task("--source", SOURCE)
    for _ in range(2):
        gateway.client(source=SOURCE)
    wait_until(lambda: connections(gateway, task) == 2, "both to be counted")

    assert_refused(gateway.client(source=SOURCE).get(api.url()), "rate_limited", task, api)


def test_a_malformed_head_is_recorded_under_its_connections_task(gateway, origins):
    api = origins.http("api.test")
    task = gateway.allow(api.rule())
    client = task.client()
    assert client.get("http://other.test/").status == 403

    client.send(b"nonsense\r\n")

    assert_refused(client.read_response(), "bad_request", task, api)


def test_a_login_in_a_trailer_is_not_passed_on(main_way):
    client = main_way.start()
    body = f"0\r\nProxy-Authorization: {main_way.task.login}\r\nX-Sum: 1\r\n\r\n".encode()

    client.request("POST", main_way.target(), {"Transfer-Encoding": "chunked"}, body)

    assert main_way.origin.requests[0].trailers == [("X-Sum", "1")]
