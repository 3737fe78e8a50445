"""SDF's links, with their shapes, masses, sensors and lights."""

from dataclasses import replace
from typing import Final

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Inertial, Light, Link, SensorTag, Shape
from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.frames import Scope, written_pose
from wpm_ros.importing.sdf.materials import read_color, read_material
from wpm_ros.importing.sdf.reading import Reading, label_of, system_plugins
from wpm_ros.importing.sdf.shapes import read_geometry

_LIGHT_KINDS: Final = ("directional", "point", "spot")
_ALL_FLAGS = str(2**32 - 1)
_INERTIA_DEFAULTS = {"ixx": 1.0, "ixy": 0.0, "ixz": 0.0, "iyy": 1.0, "iyz": 0.0, "izz": 1.0}


def read_link(element: Element, scope: Scope, reading: Reading) -> Link:
    name = element.required("@name")
    link = Link(name, scope.pose_of(name, element), inertial=_inertial(element), source=element.source)
    # Classic's CPU lidar takes `laser_retro` from collisions, and our sensors see only visuals.
    retros = {collision.number("laser_retro", 0.0) for collision in element.find_all("collision")}
    collision_retro = (retros.pop() or None) if len(retros) == 1 else None
    for visual in element.find_all("visual"):
        if shape := _shape(visual, name, scope, reading):
            material = read_material(visual, reading, collision_retro)
            label = label_of(visual) or label_of(element)
            link.visuals.append(replace(shape, material=material, label=label, temperature_k=_temperature(visual)))
    for flags in element.find_all("visual/visibility_flags"):
        if flags.content != _ALL_FLAGS:
            reading.report("note", flags, "has no effect: every sensor sees every visual")
    for collision in element.find_all("collision"):
        if shape := _shape(collision, name, scope, reading):
            friction = collision.numbers("surface/friction/ode/mu", (), infinite=True)
            link.collisions.append(replace(shape, friction=friction[0] if friction else None))
    link.sensors = [SensorTag(sensor, scope.place_on(name, sensor)) for sensor in element.find_all("sensor")]
    link.lights = [read_light(light, scope.place_on(name, light)) for light in element.find_all("light")]
    for emitter in element.find_all("particle_emitter"):
        reading.report("warning", emitter, "particles are not simulated")
    return link


def read_light(element: Element, pose: Pose) -> Light:
    kind = next((kind for kind in _LIGHT_KINDS if kind == element.text("@type", "point")), None)
    if kind is None:
        raise element.bad_value("@type", "directional, point or spot")
    color = read_color(element, "diffuse") or (1.0, 1.0, 1.0)
    direction = element.numbers("direction", (0.0, 0.0, -1.0))
    intensity = element.number("intensity", 1.0) if element.flag("light_on", True) else 0.0
    cone_rad = element.number("spot/inner_angle", 0.0), element.number("spot/outer_angle", 0.0)
    name, casts_shadows = element.text("@name", "light"), element.flag("cast_shadows")
    return Light(name, kind, pose, direction, color[:3], intensity, element.source, cone_rad, casts_shadows)


def _shape(element: Element, link: str, scope: Scope, reading: Reading) -> Shape | None:
    pose = scope.place_on(link, element)
    found = read_geometry(element, reading)
    if found is None:
        return None
    geometry, offset = found
    return Shape(element.text("@name", element.tag), geometry, pose @ offset, source=element.source)


def _temperature(visual: Element) -> float | None:
    plugins = [plugin for plugin in system_plugins(visual, "Thermal") if plugin.text("temperature")]
    return plugins[0].number("temperature", 0.0) if plugins else None


def _inertial(link: Element) -> Inertial | None:
    element = link.find("inertial")
    if element is None or element.flag("@auto"):
        return None
    inertia = tuple(element.number(f"inertia/{name}", default) for name, default in _INERTIA_DEFAULTS.items())
    return Inertial(element.number("mass", 1.0), written_pose(element), inertia)
