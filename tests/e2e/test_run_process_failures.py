"""When the sandbox cannot be made: status 125, the cause and the fix, and no command."""

import pytest

from kernel_without import kernel_without

OWN_MACHINE = ["unshare", "--user", "--map-root-user", "--mount"]
SETTINGS = "/proc/sys/kernel"


def failure(runner, *before):
    done = runner.outside(*before, *runner.words("touch", "ran"), status=125)
    assert not (runner.work / "ran").exists()
    return done.stderr


def after(script):
    return "sh", "-c", f'{script} && exec "$@"', "-"


def test_a_seccomp_filter_forbids_namespaces(runner):
    message = failure(runner, *kernel_without("namespaces"))

    assert "cannot make the sandbox's namespaces: Operation not permitted" in message
    assert "seccomp=unconfined" in message or "AppArmor" in message


@pytest.mark.parametrize("kind", ["user", "net", "pid", "mnt", "ipc"])
def test_a_limit_forbids_a_namespace(user_runner, kind):
    limit = after(f"echo 0 >/proc/sys/user/max_{kind}_namespaces")

    assert "`sysctl user`" in failure(user_runner, *OWN_MACHINE, *limit)


@pytest.mark.parametrize("setting, value, fix", [
    ("unprivileged_userns_clone", 0, "sysctl kernel.unprivileged_userns_clone=1"),
    ("apparmor_restrict_unprivileged_userns", 1, "apparmor_parser -r /etc/apparmor.d/tollhouse"),
])
def test_a_distributions_setting_is_named(user_runner, setting, value, fix):
    pretend = after(f"mount -t tmpfs - {SETTINGS} && echo {value} >{SETTINGS}/{setting}")

    message = failure(user_runner, *OWN_MACHINE, *pretend, "unshare", "--map-user=7",
                      "--map-group=7", *kernel_without("namespaces"))

    assert fix in message


def test_the_kernel_has_no_nftables(runner):
    message = failure(runner, *kernel_without("nftables"))

    assert "Protocol not supported" in message and "modprobe -a nf_tables" in message


def test_a_directory_is_no_standard_stream(user_runner):
    assert "descriptor 0 is a directory" in failure(user_runner, *after("exec </"))
