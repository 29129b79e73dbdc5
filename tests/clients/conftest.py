"""Real, unmodified programs on both sides of the gateway."""

import pytest

pytest.register_assert_rewrite("nginx_server", "sandbox", "servers")

from nginx_server import Nginx  # noqa: E402
from sandbox import Sandbox  # noqa: E402
from servers import Server  # noqa: E402


@pytest.fixture
def nginx(tmp_path_factory, pki):
    """An nginx that is not yet started."""
    server = Nginx(tmp_path_factory.mktemp("nginx"), pki)
    yield server
    server.stop()


@pytest.fixture
def server(tmp_path_factory):
    """A server other than nginx, not yet started."""
    process = Server(tmp_path_factory.mktemp("server"))
    yield process
    process.stop()


@pytest.fixture
def sandbox(tmp_path, nginx, gateway):
    """A sandbox that is not yet started."""
    return Sandbox(tmp_path, gateway, nginx)
