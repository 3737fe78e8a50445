"""Ending a process when it is told to, or when the process that started it is gone."""

import os
import signal
import threading
import time

_OWNER_VARIABLE = "WPM_OWNER_PID"
_POLL_S = 0.1
_GRACE_S = 3.0


def stop_signals() -> list[signal.Signals]:
    """The signals that ask for a clean stop. A closed terminal is one, unless `nohup` has said to ignore it."""
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def owned_by_this_process() -> dict[str, str]:
    """The environment variables with which a child driver ends when this process does, even by SIGKILL."""
    return {_OWNER_VARIABLE: str(os.getpid())}


def end_with_owner() -> None:
    """Starts watching for the end of this process's owner, if it has one."""
    if owner := os.environ.pop(_OWNER_VARIABLE, ""):
        threading.Thread(target=_watch, args=[int(owner)], name="wpm-owner", daemon=True).start()


def _watch(owner: int) -> None:
    # Linux's own parent-death signal would also come when the thread that started us ends.
    while os.getppid() == owner:
        time.sleep(_POLL_S)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_S)
    os._exit(1)
