"""Turning what a caller asks to spawn into a small scene."""

import logging
import os
from functools import lru_cache
from pathlib import Path

from numpy.typing import ArrayLike

from wpm_ros import usd
from wpm_ros.core.errors import SceneError
from wpm_ros.core.suggest import suggest
from wpm_ros.engine.loading import assemble
from wpm_ros.scene.data import Scene
from wpm_ros.sensors.discovery import find_sensors
from wpm_ros.sensors.kinds import SENSOR_PATTERNS
from wpm_ros.spawning.parts import with_label, with_material
from wpm_ros.spawning.person import person
from wpm_ros.spawning.shapes import SHAPES, shape

BUILT_IN = (*SHAPES, "person")
"""The sources that are not files."""

_log = logging.getLogger("wpm_ros")

_CACHED_FILES = 8


class Parts:
    """This maker of parts reads a file once while it is unchanged, so that its copies share their triangles."""

    def __init__(self) -> None:
        self._read = lru_cache(_CACHED_FILES)(lambda path, _stamp: _read(path))

    def make(
        self, source: str | os.PathLike[str], size: ArrayLike | None, material: str | None, label: str | None
    ) -> Scene:
        """Raises SceneError for a file that cannot be used whole, and ValueError for any other bad argument."""
        if source == "person":
            part = person(size)
        elif isinstance(source, str) and source in SHAPES:
            part = shape(source, size)
        else:
            part = self._file(os.fspath(source))
            if size is not None:
                raise ValueError(f"size is for {', '.join(BUILT_IN)}; {source} has the size that its file gives it")
        if material is not None:
            part = with_material(part, material)
        return part if label is None else with_label(part, label)

    def _file(self, name: str) -> Scene:
        path = Path(name).expanduser()
        if not (name and path.exists()):
            if not path.suffix and "/" not in name:
                raise ValueError(f"{name!r} is not a file, nor one of {', '.join(BUILT_IN)}{suggest(name, BUILT_IN)}")
            return _read(name)  # It is a package:// address, or else the reader says what is wrong.
        status = path.stat()
        return self._read(str(path.absolute()), (status.st_mtime_ns, status.st_size))


def _read(path: str) -> Scene:
    stage, _, problems = assemble(path, None)
    part = usd.read_scene(stage, path, SENSOR_PATTERNS, physics=True)
    problems += part.problems
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise SceneError(f"{path} cannot be spawned whole" + "".join(f"\n  {problem}" for problem in errors))
    for problem in problems:
        if problem.severity == "warning":
            _log.warning("%s", problem)
    if sensors := [found.definition.path for found in find_sensors(part, [])]:
        _log.warning("%s: only its geometry is spawned, and these sensors do not run: %s", path, ", ".join(sensors))
    return part
