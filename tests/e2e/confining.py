"""What the tests of a sandbox's files and sockets share."""

import copy
import json

from running import PYTHON

ATTEMPT = """
import ctypes, errno, fcntl, json, os, socket, sys
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)

def call(name, *arguments):
    if getattr(libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)

def read(path):
    return Path(path).read_text()

def write(path):
    Path(path).write_text("changed")

def replace(path):
    write("draft")
    os.rename("draft", path)

def connect(path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)

def outcome(expression):
    try:
        value = eval(expression)
        return "ok" if value is None else value
    except OSError as error:
        return errno.errorcode[error.errno]

for line in sys.stdin:
    print(json.dumps(outcome(line)), flush=True)
"""

# As on a kernel without it. The program is: load the call's number, and answer ENOSYS to
# landlock_create_ruleset, which is 444 on every architecture.
WITHOUT_LANDLOCK = [PYTHON, "-c", """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_long(0)
assert prctl(38, ctypes.c_long(1), zero, zero, zero) == 0
assert prctl(22, ctypes.c_long(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""]


class Inside:
    """A running sandbox. Calling it with a Python expression gives the value, "ok" or an errno."""

    def __init__(self, runner, *exposed, before=(), **more):
        options = ["--quiet", *(word for what in exposed for word in ("--expose", what))]
        words = runner.words(PYTHON, "-c", ATTEMPT, options=options)
        wrapped = copy.copy(runner)
        wrapped.prefix = [*before, *runner.prefix]
        self.process = wrapped.start_outside(*words, **more)
        assert self("'started'") == "started"

    def __call__(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def put(path, text="private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
