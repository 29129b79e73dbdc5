"""Running other programs, with nothing of this machine's environment in them."""

import os
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
RUN_PATIENCE = 100  # seconds: a client may compile or install before it is done


def product_binary():
    """The program under test: $TOLLHOUSE, or the sanitizer build that ./dev test makes."""
    binary = Path(os.environ.get("TOLLHOUSE", REPOSITORY / "build/sanitize/tollhouse")).resolve()
    assert binary.is_file(), f"{binary} does not exist: run ./dev test, or set TOLLHOUSE"
    return binary


def clean_environment(home, **variables):
    """An environment without proxy, CA or registry settings, but for `variables`."""
    return {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8", **variables}


def run(command, env, status=0, **options):
    """Runs a command to its end and asserts its exit status, unless `status` is None.

    Returns the CompletedProcess, with its output as text. `options` go to subprocess.run.
    """
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", RUN_PATIENCE)
    done = subprocess.run([str(word) for word in command], env=env, capture_output=True,
                          encoding="utf-8", errors="surrogateescape", **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{done.args} exited with {done.returncode}, not {status}\n"
                             f"{done.stdout}\n{done.stderr}")
    return done
