"""Expansion of xacro, by the xacro library, with our own parser and our own search for packages."""

import threading
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.dom import minidom

import xacro
from xacro import substitution_args

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.element import Source
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.xml_document import DocumentParser, source_of

MAX_INCLUDE_DEPTH = 32
_LIBRARY_LOCK = threading.Lock()  # The library keeps its state in globals.


class _Arguments(dict[str, str]):
    """Arguments that remember which of them the file never asked for."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.unused = set(given)

    def __contains__(self, name: object) -> bool:
        self.unused -= {name}
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.unused.discard(name)
        return super().__getitem__(name)


def expand(
    document: minidom.Document, path: Path, parser: DocumentParser, finder: Finder, args: Mapping[str, object]
) -> list[str]:
    """Expands `document` in place, and returns the names of the `args` that it does not know."""

    def parse_included(_: None, name: str) -> minidom.Document:
        # A file may include itself under a condition, so only a chain that goes on and on is a cycle.
        if len(xacro.filestack) > MAX_INCLUDE_DEPTH:
            chain = [Path(file).resolve() for file in xacro.filestack]
            if chain[-1] not in chain[:-1]:
                raise SceneError(f"includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}")
            cycle = dict.fromkeys(chain[chain.index(chain[-1]) :])
            raise SceneError("includes form a cycle: " + " -> ".join(file.name for file in [*cycle, chain[-1]]))
        try:
            return parser.parse(Path(name))
        except OSError as error:
            xacro.filestack.pop()
            raise xacro.XacroException(f"cannot include {name}:", exc=error) from None

    def find_package(name: str) -> str:
        return str(finder.package(name, Path(xacro.filestack[-1])))

    arguments = _Arguments({name: _as_typed(value) for name, value in args.items()})
    with (
        _LIBRARY_LOCK,
        patch.object(xacro, "parse", parse_included),
        patch.object(substitution_args, "_eval_find", find_package),
    ):
        xacro.init_stacks(str(path.absolute()))
        try:
            xacro.process_doc(document, mappings=arguments)
        except RecursionError as error:
            raise SceneError(f"{_failing_line(error, path)}: xacro: a macro calls itself without end") from None
        except Exception as error:  # An expression is Python, so it can raise anything.
            cause = error.__context__ if isinstance(error.__context__, SceneError) else error
            raise SceneError(f"{_failing_line(error, path)}: xacro: {' '.join(str(cause).split())}") from None
    return sorted(arguments.unused)


def _as_typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _failing_line(error: Exception, path: Path) -> Source:
    """Returns the source of the innermost element that the library was working on, which its errors do not name."""
    source = Source(path)
    for frame, _ in traceback.walk_tb(error.__traceback__):
        node: Any = frame.f_locals.get("node")
        if isinstance(node, minidom.Element):
            source = source_of(node) or source
    return source
