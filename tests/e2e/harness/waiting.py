"""Waiting on conditions."""

import time

PATIENCE = 20  # seconds that any one step may take, on a busy machine under sanitizers
POLL_INTERVAL = 0.01


def wait_until(condition, what, patience=PATIENCE):
    """Returns the first true value of `condition()`, or fails naming `what` was awaited."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(POLL_INTERVAL)
    return value
