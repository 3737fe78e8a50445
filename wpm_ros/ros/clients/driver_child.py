"""`wpm run` as a child process of a test, on a ROS domain that it has to itself."""

import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from wpm_ros.core.suggest import suggest
from wpm_ros.ros.clients.client import ros_value
from wpm_ros.ros.parameters.parameter_files import matches
from wpm_ros.ros.parameters.settings import NODES
from wpm_ros.ros.transport.naming import DRIVER_NODE
from wpm_ros.ros.transport.owner import owned_by_this_process

DISCOVERY = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
"""The variables that keep discovery on this machine. A developer's shell may be set up to reach a real robot."""
_DOMAINS = range(1, 102)
"""The domains whose ports are clear of Linux's ephemeral range."""
_LOG_FORMAT = {
    "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] [{time}] [{name}]: {message}",
    "RCUTILS_COLORIZED_OUTPUT": "0",
    "RCUTILS_LOGGING_USE_STDOUT": "0",
}
"""ROS's default, which we read and which the user's shell may have changed."""
_ERROR_LINE = re.compile(r"^\[ERROR\] \S+ \S+ (.*)\n", re.MULTILINE)


class Domain(NamedTuple):
    """A ROS domain, which no other test takes for as long as any process holds `claim` open."""

    number: int
    claim: socket.socket


def claim_domain() -> Domain:
    """Claims a free domain with an abstract socket, which every user of this network sees."""
    for number in _DOMAINS:
        if str(number) != os.environ.get("ROS_DOMAIN_ID"):
            claim = socket.socket(socket.AF_UNIX)
            try:
                claim.bind(f"\0wpm_ros_domain_{number}")
            except OSError:
                claim.close()
            else:
                return Domain(number, claim)
    raise RuntimeError(f"all {len(_DOMAINS)} ROS domains are in use by tests")


def domain_environment(domain: Domain) -> dict[str, str]:
    """This process's environment, changed to put another on `domain`."""
    return os.environ | DISCOVERY | {"ROS_DOMAIN_ID": str(domain.number)}


class DriverChild:
    """The driver's process and its log. `sections` has each node's start-up parameters, and `folder` is for files.

    It ends when this process does, and keeps the domain claimed until it has.
    """

    def __init__(
        self,
        folder: Path,
        domain: Domain,
        words: Sequence[str],
        sections: Mapping[str, Mapping[str, Any]],
        ros_args: Sequence[str],
    ) -> None:
        self._sections = sections
        content = {
            _pattern(node): {"ros__parameters": {name: ros_value(value) for name, value in values.items()}}
            for node, values in sections.items()
            if values
        }
        (folder / "parameters.yaml").write_text(yaml.dump(content, Dumper=_RclDumper))
        command = [sys.executable, "-m", "wpm_ros.cli.main", "run", *words]
        command += ["--ros-args", "--params-file", str(folder / "parameters.yaml"), *ros_args]
        env = domain_environment(domain) | _LOG_FORMAT | owned_by_this_process() | {"ROS_LOG_DIR": str(folder)}
        self._log_path = folder / "driver.log"
        self._final_log: str | None = None
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[domain.claim.fileno()]
            )

    @property
    def log(self) -> str:
        """All that the driver has printed."""
        return self._log_path.read_text(errors="replace") if self._final_log is None else self._final_log

    def errors(self) -> list[str]:
        """The first line of each error in the log."""
        return _ERROR_LINE.findall(self.log)

    def nodes(self) -> list[str]:
        """The full names of the scene's nodes, once the driver has started."""
        return self.log.partition(f"{NODES} ")[2].partition("\n")[0].split(", ")

    def stray_sections(self) -> list[str]:
        """An error for each name in `sections` that is no node's, once the driver has started."""
        nodes = self.nodes()
        names = [node.rpartition("/")[2] for node in nodes]
        return [
            f"parameters: there is no node {name}{suggest(name, names) or '; there are ' + ', '.join(names)}"
            for name in self._sections
            if not any(matches(_pattern(name), node) for node in nodes)
        ]

    def stop(self, timeout_s: float) -> None:
        self.process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout_s)
        self.process.kill()
        self.process.wait()
        self._final_log = self.log


def _pattern(node: str) -> str:
    """A node's section in a parameter file. Only the driver's node reads its settings, whatever its name is."""
    return "/**" if node == DRIVER_NODE else f"/**/{node.lstrip('/')}"


class _RclDumper(yaml.SafeDumper):
    """Quotes all text, since rcl reads `Y` as a boolean, and repeats values, since it has no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_RclDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
