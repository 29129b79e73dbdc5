"""A command under `run` is the process that it would be without it, and cannot touch others."""

import os
import select
import signal
from pathlib import Path

import pytest

from harness import API_KEY, API_KEY_SOURCE, PATIENCE, wait_until
from running import PYTHON, SUITE_IS_ROOT

# Prints each signal's name as it comes, until SIGTERM. Blocked signals cannot be missed.
LISTENER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGTERM:
    print(signal.Signals(number).name, flush=True)
"""


def started(runner, *command):
    process = runner.start(*command)
    assert process.stdout.readline() == "ready\n"
    return process


def is_stopped(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def writers_are_gone(pipe):
    return select.select([pipe], [], [], PATIENCE)[0] and pipe.read() == ""


@pytest.mark.parametrize("status", [0, 1, 125, 255])
def test_the_status_is_the_commands(user_runner, status):
    assert user_runner.shell(f"exit {status}", status=status).stderr == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_it_dies_by_the_commands_signal(user_runner, number):
    user_runner.shell(f"kill -{int(number)} $$", status=-number)


def test_a_crash_leaves_no_core_of_run(runner):
    words = runner.words("sh", "-c", "ulimit -c 0; kill -ABRT $$")
    process = runner.start_outside("sh", "-c", 'ulimit -Sc "$(ulimit -Hc)"; exec "$@"', "-", *words,
                                   env={"ASAN_OPTIONS": "disable_coredump=0"})

    ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGABRT)


def test_the_path_is_searched_as_by_a_shell(user_runner):
    (user_runner.home / "plain").write_text("echo no interpreter line")
    (user_runner.home / "plain").chmod(0o755)
    (user_runner.home / "data").touch()
    env = {"PATH": f"{user_runner.home}:/usr/bin:/bin"}

    assert user_runner.run("plain", env=env).stdout == "no interpreter line\n"
    assert "cannot run absent: command not found" in user_runner.run("absent", status=127).stderr
    assert "Permission denied" in user_runner.run("data", env=env, status=126).stderr


def test_it_inherits_what_it_would(runner):
    setter = """
import os, resource, signal, sys
os.umask(0o027)
os.nice(3)
resource.setrlimit(resource.RLIMIT_NOFILE, (300, 400))
for number in signal.SIGCHLD, signal.SIGHUP:
    signal.signal(number, signal.SIG_IGN)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.execvp(sys.argv[1], sys.argv[1:])
"""
    for probe in (["grep", "-E", "^(Umask|Sig(Blk|Ign)|Uid|Gid):", "/proc/self/status"],
                  ["grep", "-v", "core", "/proc/self/limits"],  # the sanitizers turn cores off
                  ["sh", "-c", "pwd -P; nice"]):
        expected = runner.outside(PYTHON, "-c", setter, *probe).stdout
        assert runner.outside(PYTHON, "-c", setter, *runner.words(*probe)).stdout == expected


def test_files_are_made_as_the_user(runner):
    done = runner.shell("touch made; stat -c %u:%g made")

    assert done.stdout == f"{runner.uid}:{runner.gid}\n"
    assert runner.outside("stat", "-c", "%u:%g", "made").stdout == done.stdout


def test_root_has_every_id_that_it_had(runner):
    def ranges(done):
        return [(line.split()[0], line.split()[2]) for line in done.stdout.splitlines()]

    probe = "cat", "/proc/self/uid_map", "/proc/self/gid_map"
    own = [(str(runner.uid), "1"), (str(runner.gid), "1")]
    expected = ranges(runner.outside(*probe)) if runner.user == "root" else own

    assert ranges(runner.run(*probe)) == expected


def test_root_is_root_on_files(runner):
    script = "touch theirs && chown 77:78 theirs && chmod 600 theirs && cat theirs"

    done = runner.shell(script, status=None)

    assert (done.returncode == 0) == (SUITE_IS_ROOT and runner.user == "root"), done.stderr


def test_a_large_environment_arrives_whole(user_runner):
    env = {f"LARGE_{index}": f"{index} = \n" * 9000 for index in range(9)} | {"EMPTY": ""}

    done = user_runner.run("env", "-0", env=env)

    assert dict(item.split("=", 1) for item in done.stdout.split("\0")[:-1]).items() >= env.items()


def test_only_the_standard_descriptors_get_in(runner):
    words = runner.words("sh", "-c", "ls /proc/$$/fd")

    done = runner.outside("bash", "-c", 'exec "$@" 3</ 9</dev/null 200</dev/null', "-", *words)

    assert done.stdout.split() == ["0", "1", "2"]


def test_a_closed_stream_lets_nothing_in(user_runner):
    words = user_runner.words("sh", "-c", "readlink /proc/$$/fd/0; true")

    done = user_runner.outside("sh", "-c", 'exec "$@" <&-', "-", *words)

    assert done.stdout in ("", "/dev/null\n")


@pytest.mark.parametrize("closing", ["<&- >&-", "<&- >&- 2>&-", ">&- 2>&-"])
def test_it_runs_with_several_streams_closed(user_runner, closing):
    words = user_runner.words("sh", "-c", "[ ! -e /proc/$$/fd/1 ] && exit 7")

    done = user_runner.outside("sh", "-c", f'exec "$@" {closing}', "-", *words, status=7)

    assert done.stderr == ""


def test_a_pipe_ends_when_the_command_closes_it(user_runner):
    process = started(user_runner, "sh", "-c", "echo ready; exec >&-; read line")

    assert writers_are_gone(process.stdout)
    assert process.poll() is None


@pytest.mark.parametrize("leader", [True, False])
def test_it_leads_its_group_only_if_run_does(user_runner, leader):
    words = user_runner.words(PYTHON, "-c", "import os; print(os.getpgrp() == os.getpid() != 1)")

    done = user_runner.outside(*([] if leader else ["sh", "-c", '"$@"; exit', "-"]), *words)

    assert done.stdout == f"{leader}\n"


def test_signals_reach_the_command_once(runner):
    process = started(runner, PYTHON, "-c", LISTENER)

    for number in signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGCONT:
        for send in os.kill, os.killpg:
            send(process.pid, number)
            assert process.stdout.readline() == f"{number.name}\n"
    process.terminate()

    assert (process.stdout.read(), process.wait(PATIENCE)) == ("", 0)


def test_only_a_signal_to_the_group_reaches_the_commands_children(user_runner):
    process = started(user_runner, "sh", "-c", 'trap "" HUP USR1 TERM; "$@"', "-", PYTHON, "-c",
                      LISTENER)

    process.send_signal(signal.SIGHUP)
    os.killpg(process.pid, signal.SIGUSR1)
    assert process.stdout.readline() == "SIGUSR1\n"
    os.killpg(process.pid, signal.SIGTERM)

    assert (process.stdout.read(), process.wait(PATIENCE)) == ("", 0)


def test_it_stops_and_goes_on_with_the_command(runner):
    process = runner.start("sh", "-c", "kill -STOP $$; echo on")

    wait_until(lambda: is_stopped(process), "run to stop")
    process.send_signal(signal.SIGCONT)

    assert (process.stdout.read(), process.wait(PATIENCE)) == ("on\n", 0)


@pytest.mark.parametrize("how, status", [("CONT", 3), ("KILL", -signal.SIGKILL)])
def test_a_stop_that_is_ended_inside_ends_for_run_too(user_runner, how, status):
    script = f"exec 3<&0; (read line <&3; kill -{how} $$) & kill -STOP $$; exit 3"
    process = user_runner.start("sh", "-c", script)

    wait_until(lambda: is_stopped(process), "run to stop")
    print(file=process.stdin, flush=True)

    assert process.wait(PATIENCE) == status


def test_orphans_are_reaped(user_runner):
    user_runner.shell("orphan=$(true & echo $!); while [ -e /proc/$orphan ]; do :; done",
                      timeout=PATIENCE)


def test_nothing_outlives_the_command(runner):
    process = started(runner, "sh", "-c", "setsid -f sh -c 'echo ready; exec sleep 999'; read line")

    process.stdin.close()
    process.wait(PATIENCE)

    os.set_blocking(process.stdout.fileno(), False)
    assert os.read(process.stdout.fileno(), 1) == b""


def test_nothing_outlives_a_run_that_is_killed(runner):
    process = started(runner, "sh", "-c", "setsid -f sleep 999; echo ready; exec sleep 999")

    process.kill()

    assert writers_are_gone(process.stdout)


def test_it_cannot_signal_a_process_outside(runner):
    words = runner.words("sh", "-c", 'trap "" USR1; kill -USR1 0 1; ! kill -USR1 "$CALLER"')
    caller = 'trap "echo hit" USR1; CALLER=$$ "$@"; echo $?'

    assert runner.outside("sh", "-c", caller, "-", *words).stdout == "0\n"


def test_it_has_system_v_objects_of_its_own(user_runner):
    probe = "readlink", "/proc/self/ns/ipc"

    assert user_runner.run(*probe).stdout != user_runner.outside(*probe).stdout


def test_the_copies_of_run_inside_are_closed_to_it(runner):
    runner.allow(secrets={"key": {"from": API_KEY_SOURCE, "hosts": ["api.test"]}})
    script = """
import ctypes, os
PTRACE_SEIZE = 0x4206
others = [int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
assert 1 in others and len(others) == 2, others
for process in others:
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, process, 0, 0) == -1
    for name in "environ", "mem", "maps", "fd/2", "fd/3", "root", "cwd":
        try:
            os.open(f"/proc/{process}/{name}", os.O_RDONLY)
        except (PermissionError, FileNotFoundError):
            continue
        raise AssertionError((process, name))
print(open("/proc/self/environ").read())
"""
    words = runner.words(PYTHON, "-c", script)

    assert API_KEY not in runner.outside("sh", "-c", '"$@"; exit', "-", *words).stdout
