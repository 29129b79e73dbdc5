"""apt, with a root directory of its own, against a private repository."""

import getpass
import hashlib
from email.utils import formatdate

import pytest

from harness import API_KEY, clean_environment, run
from harness.client import basic
from nginx_server import ALLOWED, REFUSED
from sandbox import installed

USER = "apt"
PACKAGES = [f"greeting{number}" for number in range(5)]  # apt pipelines its requests for them
CONTROL = """\
Package: {name}
Version: 1.0
Architecture: all
Maintainer: Test <test@example.test>
Description: a greeting
"""
# With Dir moved, apt reads none of the machine's settings, sources or state.
CONFIGURATION = """
Dir "{root}";
Dir::State::status "{root}/status";
APT::Sandbox::User "{user}";
Acquire::Retries "0";
Acquire::https::CaInfo "{bundle}";
"""
DIRECTORIES = ["etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial",
               "var/cache/apt/archives/partial"]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def build_package(name, site):
    """Leaves the package in `site`, and returns its paragraph of the index."""
    control = CONTROL.format(name=name)
    (site / name / "DEBIAN").mkdir(parents=True)
    (site / name / "DEBIAN").chmod(0o755)
    (site / name / "DEBIAN/control").write_text(control)
    run([installed("dpkg-deb"), "--build", site / name], clean_environment(site))
    packed = (site / f"{name}.deb").read_bytes()
    return f"{control}Filename: {name}.deb\nSize: {len(packed)}\nSHA256: {sha256(packed)}\n"


@pytest.fixture(autouse=True)
def repository(nginx, sandbox):
    index = "\n".join(build_package(name, nginx.site) for name in PACKAGES).encode()
    (nginx.site / "Packages").write_bytes(index)
    (nginx.site / "Release").write_text(
        f"Date: {formatdate(usegmt=True)}\nSHA256:\n {sha256(index)} {len(index)} Packages\n")
    nginx.start(authorization=basic(USER, API_KEY), http2="https")
    sandbox.start(inject=f"basic:{USER}")


def apt_get(url, sandbox):
    """Gives apt `url` as its one source, and returns the command."""
    root = sandbox.home / "root"
    for directory in DIRECTORIES:
        (root / directory).mkdir(parents=True)
    (root / "status").touch()
    (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] {url} ./\n")
    bundle = sandbox.run("printenv", "SSL_CERT_FILE").stdout.strip()
    (root / "apt.conf").write_text(
        CONFIGURATION.format(root=root, user=getpass.getuser(), bundle=bundle))
    return ["env", f"APT_CONFIG={root}/apt.conf", installed("apt-get")]


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_packages_are_fetched(scheme, nginx, sandbox):
    apt = apt_get(nginx.url(scheme=scheme), sandbox)

    sandbox.run(*apt, "update", "--error-on=any")
    sandbox.run(*apt, "install", "--download-only", "--yes", *PACKAGES)

    for name in PACKAGES:
        fetched = sandbox.home / f"root/var/cache/apt/archives/{name}_1.0_all.deb"
        assert fetched.read_bytes() == (nginx.site / f"{name}.deb").read_bytes()
        assert len(sandbox.records(host=ALLOWED, scheme=scheme, path=f"/{name}.deb")) == 1
    sandbox.assert_key_was_used(basic(USER, API_KEY))


@pytest.mark.parametrize("scheme, saying", [
    ("https", "Invalid response from proxy: HTTP/1.1 403 Forbidden (tollhouse: not_allowed"),
    ("http", "403  Forbidden")])
def test_another_repository_is_refused(scheme, saying, nginx, sandbox):
    apt = apt_get(nginx.url("/", REFUSED, scheme), sandbox)

    sandbox.assert_is_refused(*apt, "update", "--error-on=any", saying=saying)
