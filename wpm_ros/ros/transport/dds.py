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


@contextmanager
def bundled_profile() -> Iterator[None]:
    """Applies `config/fastdds.xml` if the process makes its first node in this block, unless the user has a profile."""
    chosen = any(map(os.environ.get, (*_PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")))
    fast_dds = "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps")
    if chosen or not fast_dds or not _SHARED_MEMORY.is_dir() or any(Path(name).exists() for name in _LOCAL_PROFILES):
        yield
        return
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as profile:
        variable, text = profile_for(_rclpy_major_version())
        profile.write(_SEGMENT_SIZE.sub(_fitted_size, text))
        profile.flush()
        os.environ[variable] = profile.name
        try:
            yield
        finally:
            del os.environ[variable]


def profile_for(rclpy_major: int) -> tuple[str, str]:
    """The variable that names a profile, and our profile's text, for the Fast DDS that comes with this rclpy."""
    text = config_path("fastdds.xml").read_text()
    if rclpy_major <= _JAZZY_RCLPY:
        return _PROFILE_VARIABLES[0], text
    # Fast DDS 3 has renamed this element, and refuses the whole file for the old name.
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
