"""Each agent answers a prompt with nothing allowed but its provider's preset."""

import pytest

from agent_sandbox import PACKAGES, PROMPT
from model_events import ANSWER
from model_server import ANTHROPIC, DEEPSEEK, OPENAI, ModelServer
from parent_proxy import Parent
from running import SUITE_IS_ROOT, running_as
from sandbox import current
from test_harnesses import CLAUDE, CODEX_QUIET, DSH, assert_answers


@pytest.mark.parametrize("preset, command, host, field", [
    ("anthropic", CLAUDE, ANTHROPIC, "x-api-key"),
    ("openai", CODEX_QUIET, OPENAI, "authorization"),
    ("deepseek", DSH, DEEPSEEK, "authorization"),
], ids=["claude-code", "codex", "deepseek-harness"])
def test_the_preset_is_enough(sandbox, preset, command, host, field):
    sandbox.start(rules=[{"preset": preset}])

    for record in assert_answers(sandbox, command, host, field):
        assert record["rule"].startswith(f"presets/{preset}@1.yaml:")


def test_claude_code_takes_a_placeholder_for_a_subscriptions_token(sandbox):
    sandbox.start(rules=[{"preset": "anthropic"}])
    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = sandbox.env.pop("ANTHROPIC_API_KEY")

    assert sandbox.run(*CLAUDE, PROMPT).stdout.strip() == ANSWER
    sandbox.assert_key_was_used(ANTHROPIC, "authorization")


@pytest.mark.parametrize("preset, host, command", [
    ("anthropic", ANTHROPIC, ["@anthropic-ai/claude-code/cli-wrapper.cjs", "-p"]),
    ("openai", OPENAI, ["@openai/codex/bin/codex.js", "exec", "--skip-git-repo-check",
                        *CODEX_QUIET[CODEX_QUIET.index("--disable"):]]),
], ids=["claude-code", "codex"])
def test_one_line_with_run(origins, pki, dns, preset, host, command):
    if not (PACKAGES / "installed.json").exists():
        pytest.skip("needs the agents from npm, which ./dev test installs if it can")
    # As the suite's own user, who can read the packages.
    with running_as("root" if SUITE_IS_ROOT else "user", pki, dns) as runner:
        key = runner.gateway.new_secret(f"{preset.upper()}_API_KEY")
        origin = ModelServer(origins, pki, {host: key}).origin
        parent = Parent(origins)
        parent.routes = {f"{host}:443": (origin.address, origin.port)}
        runner.configure({"upstream": parent.upstream()}, "--preset", preset)

        done = runner.run(current("node"), PACKAGES / "node_modules" / command[0], *command[1:],
                          PROMPT)

        assert done.stdout.strip() == ANSWER
        assert runner.gateway.records(secret=preset, via="transparent", host=host)
