"""XML elements that know where they were written, and read their own numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from wpm_ros.core.errors import SceneError
from wpm_ros.scene.data import Problem

_TRUTH = {"true": True, "1": True, "false": False, "0": False}


class Source(NamedTuple):
    """A source is a line of a file. Line 0 stands for the whole file."""

    file: Path = Path()
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)

    def problem(self, severity: Literal["error", "warning", "note"], message: str) -> Problem:
        return Problem(severity, "", message, str(self))


@dataclass(eq=False, slots=True)
class Element:
    """An element is one XML tag with its content. Names keep their prefixes, as in `gz:type`.

    A `path` names a descendant, as `scan/horizontal/samples` does, and the empty path the element itself. A last step
    `@name` names an attribute. A value that is absent or empty gives the default, and a bad one raises SceneError.
    """

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    source: Source = field(default_factory=Source)
    content: str = ""
    """The element's own text, without the white space around it."""
    children: list["Element"] = field(default_factory=list)

    def __str__(self) -> str:
        return f'<{self.tag} name="{self.attributes["name"]}">' if "name" in self.attributes else f"<{self.tag}>"

    def find_all(self, path: str) -> list["Element"]:
        found = [self]
        for tag in filter(None, path.split("/")):
            found = [child for parent in found for child in parent.children if child.tag == tag]
        return found

    def find(self, path: str) -> "Element | None":
        return next(iter(self.find_all(path)), None)

    def walk(self) -> Iterator["Element"]:
        """Yields this element and all below it, in the file's order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def text(self, path: str = "", default: str = "") -> str:
        path, _, attribute = path.partition("@")
        holder = self.find(path)
        if holder is None:
            return default
        return (holder.attributes.get(attribute, "").strip() if attribute else holder.content) or default

    def required(self, path: str) -> str:
        """Returns the text at `path`, which must be there."""
        if text := self.text(path):
            return text
        raise self.refusal(f"needs {_spelt(path)}")

    def numbers(self, path: str, default: tuple[float, ...], *, infinite: bool = False) -> tuple[float, ...]:
        """Returns as many numbers as `default` has, or any count if it is empty."""
        words = self.text(path).split()
        if not words:
            return default
        try:
            values = tuple(map(float, words))
        except ValueError:
            values = (math.nan,)
        usable = not any(map(math.isnan, values)) and (infinite or all(map(math.isfinite, values)))
        if not usable or len(default) not in (0, len(values)):
            wanted = {0: "finite numbers", 1: "a finite number"}.get(len(default), f"{len(default)} finite numbers")
            raise self.bad_value(path, wanted)
        return values

    def number(self, path: str, default: float, *, infinite: bool = False) -> float:
        return self.numbers(path, (default,), infinite=infinite)[0]

    def flag(self, path: str, default: bool = False) -> bool:
        word = self.text(path).lower()
        if word and word not in _TRUTH:
            raise self.bad_value(path, "true or false")
        return _TRUTH.get(word, default)

    def bad_value(self, path: str, wanted: str) -> SceneError:
        """Returns the error for a value at `path` that should have been `wanted`."""
        holder_path, _, attribute = path.partition("@")
        holder = self.find(holder_path) or self
        return holder.refusal(f"{attribute} must be {wanted}, not {self.text(path)[:80]!r}".lstrip())

    def refusal(self, message: str) -> SceneError:
        """Returns the error that names this element's file and line, for the caller to raise."""
        return SceneError(f"{self.source}: {self}: {message}")

    def problem(self, severity: Literal["error", "warning", "note"], message: str) -> Problem:
        return self.source.problem(severity, f"{self}: {message}")


def _spelt(path: str) -> str:
    tags, _, attribute = path.partition("@")
    element = "".join(f"<{tag}>" for tag in tags.split("/") if tag)
    return f"{element} with the attribute {attribute}".removeprefix(" with ") if attribute else element
