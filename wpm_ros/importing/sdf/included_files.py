"""What an `<include>` names: a file, a model's folder, or one of the two models that come with Gazebo."""

import re
from pathlib import Path
from urllib.parse import unquote

from wpm_ros.importing.element import Element, Source
from wpm_ros.importing.finder import NotFoundError
from wpm_ros.importing.sdf.reading import Reading, version_of
from wpm_ros.importing.xml_file import read_xml

_STOCK_URI = re.compile(r"(?:model://|https?://.*/openrobotics/models/)(sun|ground[ _]plane)(?:/\d+)?/*")
_USUAL_FILES = ("model.sdf", "model.sdf.xacro", "model.urdf")


def stock_model(include: Element, reading: Reading) -> Element | None:
    """Returns Gazebo's ground plane or sun, if the include names one and no copy of it is found."""
    uri = include.required("uri")
    stock = _STOCK_URI.fullmatch(unquote(uri).lower())
    if stock is None:
        return None
    try:
        reading.finder.find(uri, include)
    except NotFoundError:
        return _sun(include.source) if stock[1] == "sun" else _ground_plane(include.source)
    return None


def included_file(include: Element, reading: Reading) -> Path | None:
    """Returns the file that an include names, or reports that it is missing."""
    place = reading.find(include, "uri")
    if place is None or not place.is_dir():
        return place
    file = model_file(place, reading)
    if not file.is_file():
        reading.report("error", include, f"cannot find {include.text('uri')}. Searched {file}")
        return None
    return file.resolve()


def model_file(folder: Path, reading: Reading) -> Path:
    """Returns the file of the newest version that a model's `model.config` lists."""
    config = folder / "model.config"
    listed = read_xml(config, reading.finder).find_all("sdf") if config.is_file() else []
    if listed:
        return folder / max(listed, key=version_of).required("")
    return next((folder / name for name in _USUAL_FILES if (folder / name).is_file()), folder / _USUAL_FILES[0])


def _sun(source: Source) -> Element:
    values = {"pose": "0 0 10 0 0 0", "diffuse": "0.8 0.8 0.8", "direction": "-0.5 0.1 -0.9"}
    children = [Element(tag, {}, source, text) for tag, text in values.items()]
    return Element("light", {"name": "sun", "type": "directional"}, source, "", children)


def _ground_plane(source: Source) -> Element:
    def tag(name: str, *children: Element, text: str = "") -> Element:
        return Element(name, {"name": name}, source, text, list(children))

    geometry = tag("geometry", tag("plane", tag("size", text="100 100")))
    material = tag("material", tag("diffuse", text="0.7 0.7 0.7"))
    link = tag("link", tag("collision", geometry), tag("visual", geometry, material))
    return Element("model", {"name": "ground_plane"}, source, "", [tag("static", text="true"), link])
