"""Claude Code, Codex and DeepSeek Harness each answer one prompt."""

import json

import pytest

from agent_sandbox import PROMPT, WAYS, rules_with
from harness import assert_fields
from model_events import ANSWER
from model_server import ANTHROPIC, DEEPSEEK, OPENAI

# The package's own launcher for when its install script has not run.
CLAUDE = ["node", "/opt/node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs", "-p"]
CODEX = ["sh", "-c", 'CODEX_API_KEY=$OPENAI_API_KEY exec codex exec --skip-git-repo-check "$@"',
         "sh"]
CODEX_QUIET = [*CODEX, "--disable", "api_key_model_discovery", "--disable", "plugins",
               "-c", "analytics.enabled=false"]
DSH = ["dsh", "--profile", "headless"]


def assert_answers(sandbox, command, host, field="authorization"):
    """Returns the records of what reached the server."""
    assert sandbox.run(*command, PROMPT).stdout.strip() == ANSWER
    assert any(PROMPT in json.dumps(call) for call in sandbox.server.calls)
    return sandbox.assert_key_was_used(host, field)


def refused(sandbox, field):
    """The values of this field among the refusals, all of which are for want of a rule."""
    records = [record for record in sandbox.gateway.final_records() if "secret" not in record]
    for record in records:
        assert_fields(record, task=sandbox.task.id, outcome="denied", reason="not_allowed")
    return {record[field] for record in records}


def test_claude_code(sandbox):
    sandbox.start()

    for record in assert_answers(sandbox, CLAUDE, ANTHROPIC, "x-api-key"):
        assert_fields(record, path="/v1/messages", status=200)
    assert refused(sandbox, "host") == {ANTHROPIC}


def test_claude_code_by_base_url(sandbox, gateway):
    sandbox.start("base-url")

    for record in assert_answers(sandbox, CLAUDE, ANTHROPIC, "x-api-key"):
        assert_fields(record, path="/v1/messages", status=200)
    assert_fields(gateway.record(secret=None), method="HEAD", path="/api/hello", reason="no_task")


def test_claude_code_without_its_other_traffic(sandbox):
    sandbox.start()
    sandbox.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"

    assert_answers(sandbox, CLAUDE, ANTHROPIC, "x-api-key")
    assert refused(sandbox, "path") == {"/api/claude_code/settings",
                                        "/api/claude_code/policy_limits"}


def test_codex(sandbox):
    sandbox.start()

    for record in assert_answers(sandbox, CODEX, OPENAI):
        assert_fields(record, path="/v1/responses", protocol="websocket", status=101)
    also_tried = refused(sandbox, "host")
    assert "chatgpt.com" in also_tried
    assert also_tried <= {"chatgpt.com", "ab.chatgpt.com", "github.com", "api.github.com"}


@pytest.mark.parametrize("way", WAYS)
def test_codex_without_its_other_traffic(sandbox, way):
    sandbox.start(way)
    base_url = sandbox.env.get("OPENAI_BASE_URL")
    options = ["-c", f"openai_base_url={base_url}"] if base_url else []

    for record in assert_answers(sandbox, [*CODEX_QUIET, *options], OPENAI):
        assert_fields(record, path="/v1/responses", protocol="websocket", status=101)
    assert refused(sandbox, "host") == set()


def test_codex_posts_when_its_websocket_is_refused(sandbox):
    sandbox.start(rules=rules_with(methods=["POST"]))

    for record in assert_answers(sandbox, CODEX_QUIET, OPENAI):
        assert_fields(record, method="POST", path="/v1/responses", status=200)
    assert refused(sandbox, "method") == {"GET"}


@pytest.mark.parametrize("way", WAYS)
def test_deepseek_harness(sandbox, way):
    sandbox.start(way)

    for record in assert_answers(sandbox, DSH, DEEPSEEK):
        assert_fields(record, method="POST", path="/chat/completions")
    assert refused(sandbox, "host") == set()


# Codex shows the same, but only after a quarter of a minute of retries.
@pytest.mark.parametrize("command, path", [(CLAUDE, "/v1/messages"), (DSH, "/chat/completions")],
                         ids=["claude-code", "deepseek-harness"])
def test_a_refusal_is_shown_with_its_reason(sandbox, models, command, path):
    sandbox.start(rules=rules_with(paths=["/v1/models"]))

    done = sandbox.run(*command, PROMPT, status=1)

    shown = done.stdout + done.stderr
    assert "tollhouse: not_allowed: " in shown and f"refuses POST {path}" in shown
    assert path in refused(sandbox, "path")
    models.origin.assert_never_dialled()
