"""pip, against a private index."""

import zipfile

import pytest

from harness import API_KEY
from harness.client import basic
from nginx_server import ALLOWED, REFUSED
from sandbox import PYTHON

USER = "__token__"
WHEEL = "greeting-1.0-py3-none-any.whl"
CONTENTS = {
    "greeting.py": "TEXT = 'hello'\n",
    "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
    "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "greeting-1.0.dist-info/RECORD": "",
}
INSTALL = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check",
           "--retries=1", "--target=packages", "greeting", "--index-url"]


@pytest.fixture(autouse=True)
def index(nginx, sandbox):
    with zipfile.ZipFile(nginx.site / WHEEL, "w") as wheel:
        for name, text in CONTENTS.items():
            wheel.writestr(name, text)
    project = nginx.site / "simple/greeting"
    project.mkdir(parents=True)
    (project / "index.html").write_text(f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>')
    nginx.start(authorization=basic(USER, API_KEY))
    sandbox.start(inject=f"basic:{USER}")


def test_a_wheel_is_installed(nginx, sandbox):
    sandbox.run(*INSTALL, nginx.url("/simple", f"{USER}:{sandbox.placeholder}@{ALLOWED}"))

    assert (sandbox.home / "packages/greeting.py").read_text() == CONTENTS["greeting.py"]
    nginx.requests(2)
    seen = sandbox.assert_key_was_used(basic(USER, API_KEY))
    assert [request["target"] for request in seen] == ["/simple/greeting/", f"/{WHEEL}"]


def test_another_index_is_refused(nginx, sandbox):
    sandbox.assert_is_refused(*INSTALL, nginx.url("/simple", REFUSED),
                              saying="403 Forbidden (tollhouse: not_allowed")
