"""Parsing of one XML file, within limits, into a DOM whose elements remember their file and line."""

from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.parsers import expat

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.element import Element, Source

MAX_FILE_BYTES = 32 * 2**20
MAX_ELEMENTS = 500_000
MAX_DEPTH = 100
_SOURCE = "source"


class DocumentParser:
    """A document parser reads a file and those that it includes, and counts their elements against one limit."""

    def __init__(self) -> None:
        self._elements = 0

    def parse(self, path: Path) -> minidom.Document:
        """Raises OSError if the file cannot be read, and SceneError if its content is refused."""
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise SceneError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        # Gazebo accepts blank lines before the XML declaration.
        stripped = content.lstrip()
        blank_lines = content.count(b"\n", 0, len(content) - len(stripped))
        document = minidom.Document()
        open_nodes: list[Any] = [document]
        parser = expat.ParserCreate()

        def here() -> Source:
            return Source(path, parser.CurrentLineNumber + blank_lines)

        def start(tag: str, attributes: dict[str, str]) -> None:
            if len(open_nodes) > MAX_DEPTH:
                raise SceneError(f"{here()}: elements are nested deeper than the limit of {MAX_DEPTH}")
            node = document.createElement(tag)
            for name, value in attributes.items():
                node.setAttribute(name, value)
            self._mark(node, here())
            open_nodes.append(open_nodes[-1].appendChild(node))

        def refuse_entity(name: str, *_: object) -> None:
            raise SceneError(f"{here()}: declares the entity {name}, and XML entities are not expanded")

        parser.buffer_text = True
        parser.StartElementHandler = start
        parser.EndElementHandler = lambda _: open_nodes.pop()
        parser.CharacterDataHandler = lambda text: open_nodes[-1].appendChild(document.createTextNode(text))
        parser.EntityDeclHandler = refuse_entity
        try:
            parser.Parse(stripped, True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            raise SceneError(f"{here()}: not valid XML: {reason}, at column {error.offset + 1}") from None
        except (LookupError, ValueError) as error:
            raise SceneError(f"{path}:1: its encoding cannot be read: {error}") from None
        return document

    def handle(self, _operation: int, _key: str, source: Source, _original: Any, copy: Any) -> None:
        """Passes an element's source on to its copy. The DOM calls this whenever xacro expands a macro."""
        self._mark(copy, source)

    def _mark(self, node: Any, source: Source) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise SceneError(f"{source}: there are more elements than the limit of {MAX_ELEMENTS:,}")
        node.setUserData(_SOURCE, source, self)


def source_of(node: Any) -> Source | None:
    """Returns where a DOM element was written."""
    return node.getUserData(_SOURCE)


def element_from(node: Any, fallback: Source, depth: int = 1) -> Element:
    """Converts a DOM element. `fallback` is the source of one that xacro made from nothing."""
    source = source_of(node) or fallback
    if depth > MAX_DEPTH:
        raise SceneError(f"{source}: elements are nested deeper than the limit of {MAX_DEPTH}")
    text = "".join(child.data for child in node.childNodes if child.nodeType == child.TEXT_NODE)
    children = [
        element_from(child, source, depth + 1) for child in node.childNodes if isinstance(child, minidom.Element)
    ]
    return Element(node.tagName, dict(node.attributes.items()), source, text.strip(), children)
