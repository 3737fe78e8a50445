"""Starting and stopping the user's own build of PX4."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from wpm_ros.core.errors import SceneError
from wpm_ros.core.suggest import suggest

_BUILD = Path("build", "px4_sitl_default")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_STOP_TIMEOUT_S = 3.0
_LOG_LINES = 5
_WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.killpg(os.getpgrp(), signal.SIGKILL)"
"""It kills its process group once its input closes, as happens however this process ends."""


class Px4Process:
    """One PX4 SITL process on an airframe, which works in a fresh folder so that no stored parameter carries over.

    The airframe comes from a scene file. So it has to be a plain name that the build knows, and only the number that
    the build gives it is passed on. No shell is involved.
    """

    def __init__(self, vehicle: str, px4_folder: str, airframe: str, instance: int, address: str) -> None:
        """Raises SceneError if the folder has no such build or airframe."""
        self._vehicle = vehicle
        if not _PLAIN_NAME.fullmatch(airframe):
            rule = "should be a plain name of letters, digits, _ and -"
            raise SceneError(f"{vehicle}: nexus:airframe {rule}, not {airframe[:80]!r}")
        build = Path(px4_folder).expanduser().absolute() / _BUILD
        program = build / "bin" / "px4"
        if not program.is_file():
            raise SceneError(f"px4_folder: there is no {program}; run `make px4_sitl_default` in PX4's source tree")
        if instance < 0:
            raise SceneError("autopilot_port: PX4 can only be started for ports from 4560 up")
        self._command = [str(program), "-d", "-i", str(instance), str(build / "etc")]
        self._environment = {
            "PX4_SYS_AUTOSTART": self._autostart_number(build, airframe),
            "PX4_SIM_HOST_ADDR": "127.0.0.1" if address == "0.0.0.0" else address,
        }
        self.start()

    def start(self) -> None:
        """Starts PX4. Raises SceneError if it cannot be run."""
        folder = tempfile.TemporaryDirectory(prefix="wpm_px4_", ignore_cleanup_errors=True)
        self.log_file = Path(folder.name, "px4.log")
        # PX4 would prefer an inherited model to the number.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PX4_SIM")}
        try:
            with self.log_file.open("wb") as log:
                self._process = subprocess.Popen(
                    self._command,
                    cwd=folder.name,
                    env=environment | self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    process_group=0,
                )
        except OSError as error:
            folder.cleanup()
            raise SceneError(f"px4_folder: cannot start {self._command[0]}: {error.strerror}") from None
        watching = [sys.executable, "-I", "-S", "-c", _WATCHDOG]
        watchdog = subprocess.Popen(watching, stdin=subprocess.PIPE, process_group=self._process.pid)
        self.stop = weakref.finalize(self, _stop, self._process, watchdog, folder)
        """Stops PX4 and its helpers. It also runs when Python exits."""

    def fault(self) -> str:
        """Says how PX4 has ended, with the end of its log. The text is empty while it runs."""
        if self._process.poll() is None or not self.stop.alive:
            return ""
        last_lines = " | ".join(self.log_file.read_text(errors="replace").splitlines()[-_LOG_LINES:])
        return f"PX4 ended with status {self._process.returncode}: {last_lines}"

    def _autostart_number(self, build: Path, airframe: str) -> str:
        """Finds the airframe among the build's files, which are named like `10016_none_iris`."""
        folder = build / "etc" / "init.d-posix" / "airframes"
        matches = (re.fullmatch(r"(\d+)_none_([^.]+)", file.name) for file in sorted(folder.glob("*")))
        numbers = {match[2]: match[1] for match in matches if match}
        if airframe not in numbers:
            hint = suggest(airframe, numbers) or f"; it has {', '.join(numbers) or 'none'}"
            raise SceneError(f"{self._vehicle}: nexus:airframe: {folder} has no none_{airframe}{hint}")
        return numbers[airframe]


def _stop(
    process: subprocess.Popen[bytes], watchdog: subprocess.Popen[bytes], folder: tempfile.TemporaryDirectory[str]
) -> None:
    """Ends the process group that PX4 leads. In lockstep it may never get to act on a request to stop."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(_STOP_TIMEOUT_S)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    watchdog.communicate()
    folder.cleanup()
