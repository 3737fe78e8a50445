"""Choosing the Fast DDS profile."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from wpm_ros.core.resources import config_path

_log = logging.getLogger("wpm_ros")

# Jazzy reads the first name, and later releases the second.
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_LOCAL_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_JAZZY_RCLPY = 7
_SHARED_MEMORY = Path("/dev/shm")
_SEGMENT_SIZE = re.compile(r"(?<=<segment_size>)\d+")
_SMALLEST_SEGMENT_BYTES = 2**19
_PROMPT_READERS = """
  <data_reader profile_name="wpm" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <times><heartbeatResponseDelay><sec>0</sec><nanosec>0</nanosec></heartbeatResponseDelay></times>
  </data_reader>
"""


@contextmanager
def bundled_profile(*, prompt_readers: bool = False) -> Iterator[None]:
    """Applies `config/fastdds.xml` if the process makes its first node in this block, unless the user has a profile.

    With `prompt_readers`, a message is acknowledged at once and not after 5 ms, which a test waits for at each command.
    It is for a process that receives only small messages: a prompt reader asks for fragments that are on their way.
    """
    chosen = any(map(os.environ.get, (*_PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")))
    fast_dds = "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps")
    if chosen or not fast_dds or not _SHARED_MEMORY.is_dir() or any(Path(name).exists() for name in _LOCAL_PROFILES):
        yield
        return
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as profile:
        variable, text = profile_for(_rclpy_major_version(), prompt_readers=prompt_readers)
        profile.write(_SEGMENT_SIZE.sub(_fitted_size, text))
        profile.flush()
        os.environ[variable] = profile.name
        try:
            yield
        finally:
            del os.environ[variable]


def profile_for(rclpy_major: int, *, prompt_readers: bool = False) -> tuple[str, str]:
    """The variable that names a profile, and our profile's text, for the Fast DDS that comes with this rclpy."""
    text = config_path("fastdds.xml").read_text()
    if prompt_readers:
        text = text.replace("</profiles>", f"{_PROMPT_READERS}</profiles>")
    if rclpy_major <= _JAZZY_RCLPY:
        return _PROFILE_VARIABLES[0], text
    # Fast DDS 3 has renamed these elements, and refuses the whole file for an old name.
    text = text.replace("heartbeatResponseDelay", "heartbeat_response_delay")
    return _PROFILE_VARIABLES[1], text.replace("heartbeatPeriod", "heartbeat_period")


def _rclpy_major_version() -> int:
    versions = (int(item.version.partition(".")[0]) for item in metadata.distributions(name="rclpy"))
    return next(versions, _JAZZY_RCLPY)


def _fitted_size(wanted: re.Match[str]) -> str:
    """At most a third of the free shared memory, since every other process needs some too."""
    free_bytes = shutil.disk_usage(_SHARED_MEMORY).free
    size_bytes = max(min(int(wanted[0]), free_bytes // 3), _SMALLEST_SEGMENT_BYTES)
    if size_bytes < int(wanted[0]):
        _log.warning(
            "%s has only %d MB free, so best-effort readers may miss messages above about %d MB; "
            "in Docker, run with --shm-size=1g",
            *(_SHARED_MEMORY, free_bytes >> 20, size_bytes >> 21),
        )
    return str(size_bytes)
