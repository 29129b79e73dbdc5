"""Snapshot clones hold one placeholder between them, and are told apart by their sources."""

import pytest

from harness import API_KEY, API_KEY_SOURCE, assert_fields, assert_refused

SOURCES = ["127.0.0.7", "127.0.0.8"]


def start(gateway, api):
    """Returns a task with placeholders of its own."""
    secret = {"from": API_KEY_SOURCE, "hosts": ["api.test"], "env": "KEY", "inject": "bearer"}
    return gateway.allow(api.rule(secret="api"), secrets={"api": secret})


def clone(gateway, source):
    return gateway.create_task("--source", source, "--placeholder", "fixed")


def call(gateway, api, key, source=None):
    fields = {"Host": "gateway.test", "Authorization": f"Bearer {key}"}
    return gateway.client(source=source).get(f"/{api.authority}/v1", fields)


def test_live_tasks_share_it_over_a_restart_and_outlive_each_other(gateway, origins):
    api = origins.https()
    start(gateway, api)
    first, second = (clone(gateway, source) for source in SOURCES)
    baked = first.env["KEY"]
    assert second.env["KEY"] == baked and second.token != first.token

    assert [call(gateway, api, baked, source).status for source in SOURCES] == [200, 200]
    gateway.restart()
    gateway.cli("task", "end", first.id)
    assert call(gateway, api, baked, SOURCES[1]).status == 200

    assert [request.get("Authorization") for request in api.requests] == [f"Bearer {API_KEY}"] * 3
    assert (len(first.records(secret="api")), len(second.records(2, secret="api"))) == (1, 2)
    assert_fields(gateway.cli_json("task", "show", second.id)[0], placeholder="fixed")


def test_it_is_the_same_at_every_gateway_and_in_every_version(gateway, origins):
    start(gateway, origins.https())
    assert clone(gateway, SOURCES[0]).env["KEY"] == "thplaceholderf1ed" + "0" * 36 + "c4dd6fd7"


def test_it_identifies_no_task(gateway, origins):
    api = origins.https()
    start(gateway, api)
    baked = clone(gateway, SOURCES[0]).env["KEY"]
    assert_refused(call(gateway, api, baked), "no_task", gateway, api)
    gateway.restart()
    assert_refused(call(gateway, api, baked), "no_task", gateway, api)


def test_it_is_foreign_to_a_task_that_did_not_ask_for_it(gateway, origins):
    api = origins.https()
    start(gateway, api)
    baked = clone(gateway, SOURCES[0]).env["KEY"]
    task = gateway.create_task("--source", SOURCES[1], "--placeholder", "random")

    assert_refused(call(gateway, api, baked, SOURCES[1]), "foreign_credential", task, api)
    assert_fields(gateway.cli_json("task", "show", task.id)[0], placeholder=None)


@pytest.mark.parametrize("options, complaint", [
    (["--placeholder", "fixed"], "needs a source"),
    (["--placeholder", "sk-mine", "--source", SOURCES[0]], '"random" or "fixed"'),
])
def test_a_bad_order_makes_no_task(gateway, origins, options, complaint):
    start(gateway, origins.https())
    done = gateway.cli("task", "create", "--policy", "test", *options, status=2)
    assert complaint in done.stderr
    assert len(gateway.cli_json("task", "list")) == 1
