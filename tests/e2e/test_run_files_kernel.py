"""What the command of `tollhouse run` may ask of the kernel."""

import os
import platform
import stat
import termios

import pytest

from confining import Inside, put
from harness import clean_environment, run
from running import SOME_USER, SUITE_IS_ROOT, running_as

CAP_NET_ADMIN, CAP_SYS_PTRACE, CAP_SYS_ADMIN = 12, 19, 21

# TIOCSTI on standard input, which is /dev/null, by the i386 ABI. The status is the errno.
BY_I386 = """
int main(void) {
    int result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(54), "b"(0), "c"(0x5412), "d"(0));
    return -result;
}
"""


@pytest.fixture
def root_runner(pki, dns, origins):
    with running_as("root", pki, dns) as made:
        yield made


def test_no_capability_over_the_namespaces_is_left_or_can_be_gained(runner):
    lines = runner.run("cat", "/proc/self/status").stdout.splitlines()
    status = dict(line.split(":\t", 1) for line in lines)

    dangerous = 1 << CAP_NET_ADMIN | 1 << CAP_SYS_PTRACE | 1 << CAP_SYS_ADMIN
    for name in "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
        assert int(status[name], 16) & (dangerous if runner.user == "root" else ~0) == 0
    assert status["NoNewPrivs"] == "1"


def test_the_calls_that_reach_around_the_namespaces_are_refused(runner):
    inside = Inside(runner)
    null = "os.open('/dev/null', os.O_RDONLY)"

    assert inside(f"call('ioctl', {null}, {termios.TIOCGWINSZ}, None)") == "ENOTTY"
    for request in termios.TIOCSTI, termios.TIOCLINUX, 1 << 32 | termios.TIOCSTI:
        assert inside(f"call('ioctl', {null}, ctypes.c_ulong({request}), None)") == "EPERM"
    assert inside("socket.socket(socket.AF_VSOCK).close()") == "EAFNOSUPPORT"
    for name in "keyctl", "add_key", "request_key", "io_uring_setup":
        number = f"ctypes.CDLL('libseccomp.so.2').seccomp_syscall_resolve_name(b'{name}')"
        assert inside(f"call('syscall', {number}, 0, None, None, 0, 0)") == "ENOSYS"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_the_filter_holds_for_the_32_bit_abi(user_runner):
    program = user_runner.work / "by-i386"
    run(["cc", "-xc", "-o", program, "-"], clean_environment("/"), input=BY_I386)
    outside = user_runner.outside(program, status=None).returncode

    # A kernel without that ABI ends the program with a signal.
    user_runner.run(program, status=outside if outside < 0 else 1)
    assert outside != 1


def test_root_finds_the_kernels_controls_read_only(root_runner):
    inside = Inside(root_runner)

    for path in "/proc/sys/kernel", "/proc/sys/net", "/proc/sysrq-trigger", "/proc/irq", "/sys":
        if os.path.exists(path):
            assert inside(f"os.statvfs('{path}').f_flag") & os.ST_RDONLY, path
    assert inside("Path('/proc/self/comm').write_text('name')") == len("name")


def test_root_can_open_only_harmless_devices(root_runner):
    inside = Inside(root_runner)

    assert inside("write('/dev/null')") == "ok"
    assert inside("len(open('/dev/urandom', 'rb').read(4))") == 4
    assert inside("os.ttyname(os.openpty()[1])").startswith("/dev/pts/")
    assert inside(f"os.mknod('null', {stat.S_IFCHR}, os.makedev(1, 3))") == "EPERM"
    if SUITE_IS_ROOT:
        assert inside("os.statvfs('/dev').f_flag") & os.ST_NODEV
        os.mknod(root_runner.work / "null", stat.S_IFCHR | 0o600, os.makedev(1, 3))
        assert inside("write('null')") == "EACCES"


def test_root_stays_root_on_ordinary_files(root_runner):
    path = put(root_runner.work / "file", "plain")
    path.chmod(0)
    other = SOME_USER if SUITE_IS_ROOT else 0
    inside = Inside(root_runner)

    assert inside(f"os.chown('file', {other}, {other})") == "ok"
    assert inside("read('file')") == "plain"
    assert inside("os.chmod('file', 0o4755)") == inside(f"os.setuid({other})") == "ok"
    assert stat.S_IMODE(path.stat().st_mode) == 0o4755
