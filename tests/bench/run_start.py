#!/usr/bin/python3
"""Prints how much longer `true` takes under `tollhouse run` than alone, from start to exit."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BINARY = os.environ.get("TOLLHOUSE", Path(__file__).resolve().parents[2] / "build/tollhouse")
ROUNDS = 101


def milliseconds(command, env):
    start = time.perf_counter()
    subprocess.run(command, env=env, cwd=env["HOME"], check=True, stdin=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


def report(name, env):
    run = [BINARY, "run", "--quiet", "--preset", "npm", "--", "true"]
    added = sorted(milliseconds(run, env) - milliseconds(["true"], env) for _ in range(ROUNDS))
    print(f"{name}: median {statistics.median(added):.1f} ms added, "
          f"nine in ten under {added[ROUNDS * 9 // 10]:.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as home:
        config = Path(home, "tollhouse.yaml")
        config.write_text("listen: {proxy: '127.0.0.1:0'}\n")
        env = {"HOME": home, "PATH": os.defpath, "TOLLHOUSE_CONFIG": str(config)}
        print(f"first ever: {milliseconds([BINARY, 'run', '--quiet', 'true'], env):.1f} ms in all")
        report("private gateway", env)
        with subprocess.Popen([BINARY, "serve"], env=env, stderr=subprocess.PIPE) as serve:
            try:
                if not any(b"ready" in line for line in serve.stderr):
                    sys.exit("the gateway did not start")
                report("joining serve", env)
            finally:
                serve.terminate()


if __name__ == "__main__":
    main()
