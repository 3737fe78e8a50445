"""The one reader of XML files, for URDF and SDF alike. It expands xacro, whatever the file's suffix."""

from collections.abc import Mapping
from pathlib import Path
from xml.dom import minidom

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.element import Element, Source
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.xml_document import DocumentParser, element_from
from wpm_ros.scene.data import Problem


def read_xml(
    path: Path, finder: Finder, args: Mapping[str, object] | None = None, problems: list[Problem] | None = None
) -> Element:
    """Returns a file's root element. Raises SceneError, which names the file and the line.

    `args` are xacro's arguments. Any that the file does not know is a warning in `problems`.
    """
    document, unknown_args = _expanded(path, finder, args or {})
    if unknown_args and problems is not None:
        problems.append(Source(path).problem("warning", f"has no xacro argument called {' or '.join(unknown_args)}"))
    return element_from(document.documentElement, Source(path))


def expanded_text(path: Path, finder: Finder, args: Mapping[str, object] | None = None) -> str:
    """Returns a file as plain XML, with its xacro expanded and without its comments."""
    document, _ = _expanded(path, finder, args or {})
    return document.toxml()


def _expanded(path: Path, finder: Finder, args: Mapping[str, object]) -> tuple[minidom.Document, list[str]]:
    parser = DocumentParser()
    try:
        document = parser.parse(path)
    except OSError as error:
        raise SceneError(f"{path}: cannot be read: {error.strerror}") from None
    has_macros = any(node.tagName.startswith("xacro:") for node in document.getElementsByTagName("*"))
    if not has_macros and ".xacro" not in path.name.lower():
        return document, sorted(args)

    from wpm_ros.importing.xacro_macros import expand  # Plain files do not pay for the import.

    return document, expand(document, path, parser, finder, args)
