"""Model SDKs and agents, between a sandbox of their own and a local model server."""

import contextlib

import pytest

pytest.register_assert_rewrite("agent_sandbox")

from agent_sandbox import PACKAGES, SECRETS, AgentSandbox  # noqa: E402
from model_server import ModelServer  # noqa: E402


@pytest.fixture
def models(gateway, origins, pki):
    """The model server. Only the gateway has its keys."""
    keys = {secret["hosts"][0]: gateway.new_secret(secret["env"]) for secret in SECRETS.values()}
    return ModelServer(origins, pki, keys)


@pytest.fixture
def sandbox(tmp_path, gateway, models):
    """An AgentSandbox that is not yet started."""
    if not (PACKAGES / "installed.json").exists():
        pytest.skip("needs the SDKs and agents from npm, which ./dev test installs if it can")
    with contextlib.ExitStack() as cleanup:
        yield AgentSandbox(tmp_path, gateway, models, cleanup)
