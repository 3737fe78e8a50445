"""What all parts of the SDF reader share while one world or robot is read."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wpm_ros.importing.element import Element
from wpm_ros.importing.finder import Finder
from wpm_ros.scene.data import Problem

Version = tuple[int, ...]
_LAST_CLASSIC_VERSION = (1, 7)


@dataclass(frozen=True)
class Reading:
    """A reading is where files are looked for, where problems go, and which Gazebo's habits apply."""

    finder: Finder
    problems: list[Problem]
    classic: bool
    """Whether the top file was written for Gazebo Classic."""

    def report(self, severity: Literal["error", "warning", "note"], element: Element, message: str) -> None:
        problem = element.problem(severity, message)
        if problem not in self.problems:
            self.problems.append(problem)

    def find(self, element: Element, path: str, severity: Literal["error", "warning"] = "error") -> Path | None:
        """Returns the file that the text at `path` names, or reports that it is missing."""
        return self.finder.find_or_report(element.required(path), element, self.problems, severity)


def version_of(element: Element) -> Version:
    """Returns the version that an `<sdf>` element states."""
    return tuple(map(int, re.findall(r"\d{1,6}", element.text("@version", "1.7"))))


def is_classic(root: Element) -> bool:
    """Whether a file is for Gazebo Classic: it is of a version that Classic reads, and has no newer plugin."""
    names = [element.text("@name") for element in root.walk() if element.tag == "plugin"]
    newer_plugins = any(name.startswith(("gz::", "ignition::")) for name in names)
    return version_of(root) <= _LAST_CLASSIC_VERSION and not newer_plugins


def system_plugins(element: Element, system: str) -> list[Element]:
    """Returns an element's plugins that load one of current Gazebo's systems, such as `Label`."""
    return [plugin for plugin in element.find_all("plugin") if plugin.text("@name").endswith(f"systems::{system}")]


def label_of(element: Element) -> str:
    """Returns the semantic label that a plugin gives to a visual, a model, an actor or an include."""
    return next((plugin.text("label") for plugin in system_plugins(element, "Label")), "")


def other_plugins(element: Element) -> list[Element]:
    """Returns an element's plugins, without those that give its label."""
    labels = system_plugins(element, "Label")
    return [plugin for plugin in element.find_all("plugin") if plugin not in labels]
