"""Whole SDF files, read as a world or as one robot."""

from dataclasses import replace

from wpm_ros.importing.description import GeodeticOrigin, Model, World
from wpm_ros.importing.element import Element
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.sdf.flattening import flattened, merge_into
from wpm_ros.importing.sdf.models import ModelReader
from wpm_ros.importing.sdf.reading import Reading, is_classic, version_of
from wpm_ros.importing.sdf.saved_state import with_state
from wpm_ros.scene.data import Problem

_DEFAULT_GRAVITY = (0.0, 0.0, -9.8)
_UNREAD_GEOMETRY = ("population", "road")


def read_sdf(root: Element, finder: Finder, problems: list[Problem]) -> World:
    """Returns the world that an `<sdf>` element describes. Raises SceneError, and adds lesser faults to `problems`."""
    if root.tag not in ("sdf", "gazebo"):
        raise root.refusal("is not SDF, whose outermost element is <sdf>")
    if not any(child.tag in ("world", "model", "actor", "light", "include") for child in root.children):
        raise root.refusal("has no <world> and no <model>")
    reading = Reading(finder, problems, is_classic(root))
    element, *other_worlds = root.find_all("world") or [root]
    for other in other_worlds:
        reading.report("warning", other, "only the file's first world is read")
    body = ModelReader(reading, root.source.file).read(element, version_of(root))
    if body.model.links:
        raise element.refusal("a link must be inside a <model>")
    name = element.text("@name", root.source.file.name.partition(".")[0])
    world = World(name, body.model.models, body.lights, plugins=body.model.plugins, source=element.source)
    if element is not root:
        _add_surroundings(world, element, reading)
    return world


def read_sdf_robot(root: Element, finder: Finder, problems: list[Problem]) -> Model:
    """Returns the one model of an `<sdf>` element, with the links of nested models named `model::link`."""
    if root.find("world"):
        raise root.refusal("is a world, and a robot's file needs a <model> instead")
    placements = read_sdf(root, finder, problems).models
    if len(placements) != 1:
        raise root.refusal(f"a robot's file needs one <model>, and this has {len(placements)}")
    model = placements[0].model
    # A model that only wraps another adds nothing to the names, which the inner model's plugins use.
    while not model.links and not model.joints and len(model.models) == 1:
        (inner,) = model.models
        model = replace(model, links=[], joints=[], models=[], plugins=[*model.plugins])
        model.canonical_link = inner.model.canonical_link
        merge_into(model, inner.model, inner.pose)
    return replace(flattened(model), name=placements[0].name)


def _add_surroundings(world: World, element: Element, reading: Reading) -> None:
    # Before SDF 1.6 these two were inside <physics>.
    world.gravity = element.numbers("gravity", element.numbers("physics/gravity", _DEFAULT_GRAVITY))
    for path in ("physics/magnetic_field", "magnetic_field"):
        if element.text(path):
            world.magnetic_field_t = element.numbers(path, (0.0, 0.0, 0.0))
    if coordinates := element.find("spherical_coordinates"):
        world.origin = _geodetic_origin(coordinates, reading)
    if state := element.find("state"):
        if reading.classic:
            world.models = with_state(world.models, state)
        else:
            reading.report("note", state, "is applied only in a world for Gazebo Classic")
    for child in element.children:
        if child.tag in _UNREAD_GEOMETRY:
            reading.report("error", child, "is not read, so what it describes is left out")
        elif child.tag == "joint":
            reading.report("warning", child, "a joint between a world's models is not read")


def _geodetic_origin(element: Element, reading: Reading) -> GeodeticOrigin:
    for path, supported in (("surface_model", "EARTH_WGS84"), ("world_frame_orientation", "ENU")):
        if element.text(path, supported) != supported:
            reading.report("warning", element, f"{path} is taken as {supported}, not {element.text(path)}")
    latitude_deg = element.number("latitude_deg", 0.0)
    if abs(latitude_deg) > 90:
        raise element.bad_value("latitude_deg", "from -90 to 90")
    longitude_deg = element.number("longitude_deg", 0.0)
    if abs(longitude_deg) > 180:
        longitude_deg = (longitude_deg + 180) % 360 - 180
    return GeodeticOrigin(
        latitude_deg, longitude_deg, element.number("elevation", 0.0), element.number("heading_deg", 0.0)
    )
