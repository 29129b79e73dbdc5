"""What `tollhouse run` protects that its own configuration and environment do not point to."""

import os
import stat

import pytest

from confining import Inside, put
from running import with_mounts

UNSEEN = "EACCES", "ENOENT"
UNWRITTEN = "EACCES", "EROFS"


def bind(path):
    return f"socket.socket(socket.AF_UNIX).bind('{path}')"


def test_every_default_state_directory_is_hidden(runner):
    put(runner.home / ".local/state/tollhouse/ca-private.pem")
    put(runner.var_lib / "tollhouse/ca-private.pem")
    put(runner.home / "moved/tollhouse/ca-private.pem")
    inside = Inside(runner, env={"XDG_STATE_HOME": str(runner.home / "moved")})

    for base in runner.home / ".local/state", "/var/lib", runner.home / "moved":
        assert inside(f"read('{base}/tollhouse/ca-private.pem')") in UNSEEN
        assert inside(bind(f"{base}/tollhouse/run.sock")) in UNWRITTEN


def test_no_default_state_directory_can_be_made(runner):
    inside = Inside(runner, env={"XDG_STATE_HOME": str(runner.home / "moved")})

    for base in runner.home / ".local/state", "/var/lib":
        assert inside(bind(f"{base}/tollhouse/run.sock")) in UNWRITTEN
        assert inside(f"os.rmdir('{base}/tollhouse')") == "EBUSY"
    assert stat.S_IMODE((runner.var_lib / "tollhouse").stat().st_mode) == 0o700
    assert stat.S_IMODE((runner.home / ".config/tollhouse").stat().st_mode) == 0o755


def test_the_accounts_home_is_protected_as_well_as_another(runner):
    homes = runner.home, runner.work / "other"
    for home in homes:
        put(home / ".ssh/id")
    inside = Inside(runner, env={"HOME": str(homes[1])})

    for home in homes:
        assert inside(f"os.listdir('{home}/.ssh')") == []
        assert inside(f"write('{home}/.config/tollhouse/tollhouse.yaml')") in UNWRITTEN
        assert inside(bind(f"{home}/.local/state/tollhouse/run.sock")) in UNWRITTEN


@pytest.mark.parametrize("home", ["", "/dev/null", "{}/locked", "{}/locked/absent", "{}/absent"])
def test_an_account_needs_no_usable_home(runner, home):
    (runner.work / "locked").mkdir()
    runner.set_account_home(home.format(runner.work))

    done = runner.run("echo", "ran", before=with_mounts("mount -t tmpfs -o ro none locked"))

    assert (done.stdout, done.stderr) == ("ran\n", "")


@pytest.mark.parametrize("in_use", ["nothing", "configuration", "certificate"])
@pytest.mark.parametrize("owner", ["user", "system"])
def test_a_configuration_directory_shows_only_if_something_in_it_is_used(runner, owner, in_use):
    place = runner.directory / ("home/.config" if owner == "user" else "etc") / "tollhouse"
    seen = place if owner == "user" else "/etc/tollhouse"
    put(place / "key")
    put(place / "tollhouse.yaml", runner.gateway.config_file.read_text())
    put(place / "roots.pem", (runner.directory / "roots.pem").read_text())
    if in_use == "configuration":
        runner.options = []
    if in_use == "certificate":
        runner.allow(upstream={"ca_file": f"{seen}/roots.pem"})
    inside = Inside(runner, env={"TOLLHOUSE_CONFIG": f"{seen}/tollhouse.yaml"})

    assert inside(f"read('{seen}/key')") in (UNSEEN if in_use == "nothing" else ["private"])
    assert inside(f"write('{seen}/tollhouse.yaml')") in UNWRITTEN


@pytest.mark.parametrize("redirection, fix", [("<", "cat FILE |"), (">>", "| cat >> FILE")])
@pytest.mark.parametrize("name", ["gateway/tollhouse.yaml", "home/.ssh/config",
                                  "home/.local/state/tollhouse/audit/log"])
def test_a_protected_file_is_no_standard_stream(user_runner, name, redirection, fix):
    path = user_runner.directory / name
    text = path.read_text() if path.exists() else put(path).read_text()
    words = user_runner.words("sh", "-c", "echo changed | tee /proc/self/fd/0")

    done = user_runner.outside("sh", "-c", f'"$@" {redirection} {path}', "-", *words, status=125)

    assert f"is the protected file {path}" in done.stderr and fix in done.stderr
    assert path.read_text() == text


def test_an_ordinary_or_exposed_file_can_be_a_standard_stream(runner):
    path = put(runner.home / ".ssh/known")
    words = runner.words("cat", options=["--expose", path])

    runner.outside("sh", "-c", f'"$@" < {path} > copy', "-", *words)

    assert (runner.work / "copy").read_text() == "private"


def test_a_credential_is_found_however_its_variable_spells_the_path(user_runner):
    names = "sa.json", "one", "../home/two", "../home/aws", "with:colon"
    for name in names:
        put(user_runner.work / name)
    inside = Inside(user_runner, env={
        "GOOGLE_APPLICATION_CREDENTIALS": "./sa.json", "KUBECONFIG": "one::../home/two",
        "AWS_SHARED_CREDENTIALS_FILE": "~/aws", "NETRC": "with:colon", "GNUPGHOME": "x" * 5000})

    assert [inside(f"read('{name}')") for name in names] == ["{}\n", "", "", "", ""]


def test_a_hard_linked_program_runs_and_is_frozen(runner):
    os.link(runner.binary, runner.directory / "second")

    assert Inside(runner)(f"replace('{runner.binary}')") == "EBUSY"
