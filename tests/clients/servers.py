"""Finding and running the real servers."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import PATIENCE, REPOSITORY, clean_environment, wait_until


def find_server(package, path):
    """The machine's own copy of a package's program, or the one that ./dev unpacked."""
    places = [Path(path).name, path, f"{REPOSITORY}/build/tools/{package}{path}"]
    program = next(filter(None, map(shutil.which, places)), None)
    assert program, f"{package} is missing: run ./dev test clients"
    return program


class Server:
    """A process, run in `directory`, that tells what it does in lines of JSON."""

    def __init__(self, directory):
        self.directory = directory
        self._log_file = directory / "server.log"
        self._process = None

    def start(self, *command):
        with self._log_file.open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=self.directory, env=clean_environment(self.directory),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def events(self, having):
        """Waits for a line with the field `having`, and returns all such lines."""
        def found():
            assert self._process.poll() is None, "the server has exited"
            return self._logged(having)

        return wait_until(found, f"the server to log {having!r}")

    def all_events(self, having):
        """Stops the server, so that the log is complete, and returns the lines with that field."""
        self.stop()
        return self._logged(having)

    def stop(self):
        if self._process and self._process.returncode is None:
            self._process.terminate()
            self._process.wait(PATIENCE)
        if self._process:
            print(self._log_file.read_text())  # shown if the test failed

    def _logged(self, having):
        lines = self._log_file.read_text().split("\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith("{")]
        return [event for event in events if having in event]
