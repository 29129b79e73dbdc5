"""The official OpenAI and Anthropic SDKs, with no options."""

import json
from dataclasses import dataclass

import pytest

from agent_sandbox import PROMPT, RULES, WAYS, rules_with
from harness import assert_fields, wait_until
from model_server import ANTHROPIC, OPENAI

TRIES = 3  # the SDKs' default, for what they take to be a network failure


@dataclass
class Call:
    package: str
    api: str
    host: str
    path: str
    field: str

    @property
    def command(self):
        return ["node", "/opt/programs/with_model_sdk.mjs", self.package, self.api, PROMPT]


CALLS = {
    "openai-chat": Call("openai", "chat", OPENAI, "/v1/chat/completions", "authorization"),
    "openai-responses": Call("openai", "responses", OPENAI, "/v1/responses", "authorization"),
    "anthropic": Call("@anthropic-ai/sdk", "messages", ANTHROPIC, "/v1/messages", "authorization"),
    "anthropic-older": Call("anthropic-sdk-older", "messages", ANTHROPIC, "/v1/messages",
                            "x-api-key"),
}


def each(*names):
    return pytest.mark.parametrize("call", [CALLS[name] for name in names], ids=names)


@each(*CALLS)
@pytest.mark.parametrize("way", WAYS)
def test_each_event_is_shown_before_the_next_is_sent(sandbox, models, way, call):
    output = sandbox.home / "events"

    def shown():
        return [json.loads(line) for line in output.read_text().split("\n")[:-1]]
    models.after_event = lambda: wait_until(lambda: shown() == models.events, "the event to show")
    sandbox.start(way)

    sandbox.run("sh", "-c", 'exec "$@" > events', "sh", *call.command)

    assert len(shown()) > 1 and shown() == models.events
    [record] = sandbox.assert_key_was_used(call.host, call.field)
    assert_fields(record, method="POST", path=call.path, outcome="ok", status=200)


@each("openai-chat", "anthropic", "anthropic-older")
@pytest.mark.parametrize("way", WAYS)
def test_a_refused_path_is_an_error_that_gives_the_reason(sandbox, gateway, models, way, call):
    sandbox.start(way, rules_with(paths=["/v1/models"]))

    error = json.loads(sandbox.run(*call.command, status=1).stdout)

    [record] = gateway.final_records()
    assert_fields(record, task=sandbox.task.id, host=call.host, path=call.path, outcome="denied",
                  reason="not_allowed")
    assert (error["class"], error["status"]) == ("PermissionDeniedError", 403)
    for words in ["not_allowed", f"refuses POST {call.path}", record["id"]]:
        assert words in error["message"]
    models.origin.assert_never_dialled()


@each("openai-chat", "anthropic")
@pytest.mark.parametrize("way, kind, tries", [
    ("proxy", "APIConnectionError", TRIES), ("base-url", "PermissionDeniedError", 1)])
def test_a_refused_host(sandbox, gateway, models, way, kind, tries, call):
    sandbox.start(way, [{**rule, "host": rule["host"] + ":8443"} for rule in RULES])

    error = json.loads(sandbox.run(*call.command, status=1).stdout)

    assert error["class"] == kind
    assert "403" in [error["message"], *error["causes"]][-1]
    records = gateway.final_records()
    assert len(records) == tries
    for record in records:
        assert_fields(record, task=sandbox.task.id, host=call.host, reason="not_allowed")
    models.origin.assert_never_dialled()


@each("openai-chat", "anthropic-older")
def test_a_key_of_its_own_is_refused(sandbox, gateway, models, call):
    sandbox.start()
    sandbox.env |= {"OPENAI_API_KEY": "sk-another", "ANTHROPIC_API_KEY": "sk-another"}

    error = json.loads(sandbox.run(*call.command, status=1).stdout)

    assert error["class"] == "PermissionDeniedError"
    assert "foreign_credential" in error["message"]
    assert_fields(gateway.record(), host=call.host, outcome="denied", reason="foreign_credential")
    models.origin.assert_never_dialled()
