"""The record of what the code under test did that a GPU does not allow."""

import os
import traceback
from pathlib import Path

LOG_VARIABLE = "STAND_IN_GPU_FAULTS"
"""The environment variable that names the log, so that a test's subprocesses write to it too."""

_FRAMES_SHOWN = 4


def caller():
    """The innermost calls of this thread that are in neither the stand-in nor a library, as one line."""
    frames = traceback.StackSummary.extract(traceback.walk_stack(None), lookup_lines=False)
    folder = str(Path(__file__).parent)
    ours = [frame for frame in frames if "site-packages" not in frame.filename and folder not in frame.filename]
    return " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours[:_FRAMES_SHOWN])


def report(text, where=None):
    """Logs a fault. It does not raise, since the code under test may catch that, and a GPU would not raise either."""
    with Path(os.environ[LOG_VARIABLE]).open("a", encoding="utf-8") as log:
        print(f"{text}, at {where or caller()}", file=log)


def take():
    """The faults since the last call, which are then forgotten."""
    log = Path(os.environ[LOG_VARIABLE])
    faults = log.read_text(encoding="utf-8").splitlines()
    log.write_text("", encoding="utf-8")
    return faults
