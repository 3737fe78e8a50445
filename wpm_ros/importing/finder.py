"""Finding the files that URDF and SDF name by `package://`, `model://`, `file://`, `https://` or a path."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.element import Element
from wpm_ros.importing.fuel_cache import cached_places
from wpm_ros.importing.packages import Packages, path_variable
from wpm_ros.scene.data import Problem

_GAZEBO_VARIABLES = (
    "GZ_SIM_RESOURCE_PATH",
    "IGN_GAZEBO_RESOURCE_PATH",
    "GAZEBO_MODEL_PATH",
    "GAZEBO_RESOURCE_PATH",
    "SDF_PATH",
    "GZ_FILE_PATH",
    "IGN_FILE_PATH",
)
_FIND = re.compile(r"(?:file://)?\$\(find(?:-pkg-share)?\s+([^\s)]+)\s*\)")
_NEARBY_LEVELS = 3


class NotFoundError(SceneError):
    """A file, model or package is in none of the places where it could be."""


class Finder:
    """A finder resolves the names in one world or robot, and in all that it includes. It never downloads."""

    def __init__(self, top_file: Path) -> None:
        self._top_file = Path(os.path.normpath(top_file.absolute()))
        self._packages = Packages()
        self._gazebo_folders = [folder for name in _GAZEBO_VARIABLES for folder in path_variable(name)]
        self._found: dict[tuple[str, Path], Path] = {}

    def find(self, uri: str, element: Element) -> Path:
        """Returns the file or folder that `element` calls `uri`. Raises NotFoundError, which lists where it looked."""
        key = (uri, element.source.file)
        if key not in self._found:
            files = self._asking_files(element.source.file)
            try:
                self._found[key] = _first_existing(self._places(uri.strip(), files), uri)
            except NotFoundError as error:
                raise NotFoundError(f"{element.source}: {element}: {error}") from None
        return self._found[key]

    def find_or_report(
        self, uri: str, element: Element, problems: list[Problem], severity: Literal["error", "warning"] = "error"
    ) -> Path | None:
        """As `find`, but a missing file is added to `problems`, once."""
        try:
            return self.find(uri, element)
        except NotFoundError as error:
            problem = element.source.problem(severity, str(error).removeprefix(f"{element.source}: "))
            if problem not in problems:
                problems.append(problem)
            return None

    def package(self, name: str, asking_file: Path) -> Path:
        """Returns the folder that `$(find name)` stands for. Raises NotFoundError."""
        return _first_existing(self._package_places(name, self._asking_files(asking_file)), f"the package {name}")

    def _asking_files(self, file: Path) -> list[Path]:
        return list(dict.fromkeys([Path(os.path.normpath(file.absolute())), self._top_file]))

    def _places(self, uri: str, files: list[Path]) -> Iterator[Path]:
        """Yields each place where `uri` could be, best first. The costlier searches run only if they are reached."""
        scheme, _, rest = _FIND.sub(r"package://\1", uri).replace("\\", "/").rpartition("://")
        if scheme in ("http", "https"):
            yield from cached_places(rest)
            return
        for spelling in dict.fromkeys([rest, unquote(rest)]):
            name, _, inside = spelling.lstrip("/").partition("/")
            if scheme == "package":
                yield from (folder / inside.lstrip("/") for folder in self._package_places(name, files))
            elif scheme == "model":
                yield from (folder / inside.lstrip("/") for folder in self._model_places(name, files))
            elif spelling.startswith("/"):
                yield Path(spelling)
            else:
                yield from (file.parent / spelling for file in files)
                yield from (folder / spelling for folder in self._model_folders(files))
                yield from (folder / spelling for file in files for folder in self._packages.own(file))

    def _package_places(self, name: str, files: list[Path]) -> Iterator[Path]:
        yield from self._packages.installed(name)
        yield from (folder / name for folder in self._gazebo_folders)
        for file in files:
            yield from self._packages.checked_out(name, file)
        for file in files:
            yield from (folder for folder in file.parents if folder.name == name)
            yield from (folder / name for folder in file.parents[:_NEARBY_LEVELS])

    def _model_places(self, name: str, files: list[Path]) -> Iterator[Path]:
        yield from (folder / name for folder in self._model_folders(files))
        yield from self._package_places(name, files)
        for file in files:
            yield from (package / "models" / name for package in self._packages.siblings(file).values())

    def _model_folders(self, files: list[Path]) -> Iterator[Path]:
        yield from self._gazebo_folders
        for file in files:
            yield from (folder / "models" for folder in [*file.parents[:2], *self._packages.own(file)])
            yield from (folder for folder in file.parents if folder.name == "models")
        yield Path.home() / ".gazebo/models"


def _first_existing(places: Iterable[Path], what: str) -> Path:
    searched: dict[str, None] = {}
    for place in places:
        if os.path.exists(place):  # noqa: PTH110  Path.exists raises for a name that is too long or forbidden.
            return place.resolve()
        searched[str(place)] = None
    advice = ". Nothing is downloaded: open it once in Gazebo to cache it" if what.startswith("http") else ""
    raise NotFoundError(f"cannot find {what}. Searched {', '.join(searched)}{advice}")
