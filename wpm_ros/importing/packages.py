"""Where ROS packages are: installed, or checked out around a file."""

import os
from collections.abc import Iterator
from pathlib import Path

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.element import Source
from wpm_ros.importing.xml_document import DocumentParser, element_from

_SIBLING_LEVELS = 2
_WORKSPACE_LEVELS = 4


def path_variable(name: str) -> list[Path]:
    """Returns the folders that an environment variable lists."""
    return [Path(folder).absolute() for folder in os.environ.get(name, "").split(os.pathsep) if folder]


class Packages:
    """Packages looks up packages by the name in their `package.xml`, and lists each folder only once."""

    def __init__(self) -> None:
        self._listings: dict[tuple[Path, int], dict[str, Path]] = {}

    def installed(self, name: str) -> Iterator[Path]:
        """Yields where the ament index and `ROS_PACKAGE_PATH` would have a package."""
        for prefix in path_variable("AMENT_PREFIX_PATH"):
            yield prefix / "share" / name
        for folder in path_variable("ROS_PACKAGE_PATH"):
            yield self._below(folder, _WORKSPACE_LEVELS).get(name, folder / name)

    def checked_out(self, name: str, file: Path) -> Iterator[Path]:
        """Yields the package if it is the one that holds `file`, or a sibling of that."""
        for own in self.own(file):
            if name in self._below(own, 0):
                yield own
        if sibling := self.siblings(file).get(name):
            yield sibling

    def own(self, file: Path) -> list[Path]:
        """Returns the package that holds `file`, as a list of one or none."""
        return [folder for folder in file.parents if _is_package(folder)][:1]

    def siblings(self, file: Path) -> dict[str, Path]:
        """Returns the packages beside the one that holds `file`, and the others in its workspace's `src`."""
        found: dict[str, Path] = {}
        for own in self.own(file):
            for workspace in [folder for folder in own.parents if folder.name == "src"][:1]:
                found |= self._below(workspace, _WORKSPACE_LEVELS)
            found |= self._below(own.parent, _SIBLING_LEVELS)
        return found

    def _below(self, folder: Path, levels: int) -> dict[str, Path]:
        if (folder, levels) not in self._listings:
            found: dict[str, Path] = {}
            if _is_package(folder):
                found[_package_name(folder)] = folder
            elif levels:
                _, children, _ = next(os.walk(folder), ("", [], []))
                for child in sorted(name for name in children if not name.startswith(".")):
                    found = self._below(folder / child, levels - 1) | found
            self._listings[folder, levels] = found
        return self._listings[folder, levels]


def _is_package(folder: Path) -> bool:
    return os.access(folder / "package.xml", os.R_OK)


def _package_name(folder: Path) -> str:
    manifest = folder / "package.xml"
    try:
        root = element_from(DocumentParser().parse(manifest).documentElement, Source(manifest))
    except (OSError, SceneError):
        return folder.name  # A neighbour's broken manifest is no reason to refuse this file.
    return root.text("name", folder.name)
