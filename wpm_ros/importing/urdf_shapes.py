"""Reads the visuals and collisions of a URDF robot's links."""

from dataclasses import replace

from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import matrix_from_rpy, rigid_transform
from wpm_ros.importing.description import Box, Capsule, Cylinder, Geometry, Material, MeshFile, Shape, Sphere, Vector
from wpm_ros.importing.element import Element
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.stock_colors import script_color
from wpm_ros.scene.data import Problem

_ZEROS = (0.0, 0.0, 0.0)


def origin_of(element: Element) -> Pose:
    """Returns the pose that an element's `<origin>` gives."""
    rotation = matrix_from_rpy(element.numbers("origin@rpy", _ZEROS))
    return Pose.from_matrix(rigid_transform(element.numbers("origin@xyz", _ZEROS), rotation))


class ShapeReader:
    """A shape reader knows one robot's named materials. It reports and leaves out a shape whose mesh is missing."""

    def __init__(self, robot: Element, finder: Finder, problems: list[Problem]) -> None:
        self._finder = finder
        self._problems = problems
        self._materials: dict[str, Material] = {}
        # A material that one visual defines can be named by any other.
        for element in (*robot.find_all("material"), *robot.find_all("link/visual/material")):
            if element.children and element.text("@name") not in self._materials:
                self._materials[element.text("@name")] = self._material(element)

    def visuals(self, link: Element, gazebo: Element) -> list[Shape]:
        """Returns a link's visuals, as the `<gazebo>` elements that refer to it repaint them."""
        return [
            replace(shape, material=_repainted(self._material_of(element), gazebo))
            for element, shape in self._shapes(link, "visual")
        ]

    def collisions(self, link: Element) -> list[Shape]:
        return [shape for _, shape in self._shapes(link, "collision")]

    def _shapes(self, link: Element, tag: str) -> list[tuple[Element, Shape]]:
        return [
            (element, Shape(element.text("@name", tag), geometry, origin_of(element), source=element.source))
            for element in link.find_all(tag)
            if (geometry := self._geometry(element))
        ]

    def _geometry(self, holder: Element) -> Geometry | None:
        geometry = holder.find("geometry")
        if geometry is None or not geometry.children:
            raise holder.refusal("needs a <geometry> with a shape in it")
        shape = geometry.children[0]
        if shape.tag == "box":
            return Box(_lengths(shape, "@size", 3))
        if shape.tag == "sphere":
            return Sphere(*_lengths(shape, "@radius"))
        if shape.tag == "cylinder":
            return Cylinder(*_lengths(shape, "@radius"), *_lengths(shape, "@length"))
        if shape.tag == "capsule":
            return Capsule(*_lengths(shape, "@radius"), *_lengths(shape, "@length"))
        if shape.tag == "mesh":
            scale = shape.numbers("@scale", (1.0, 1.0, 1.0))
            path = self._finder.find_or_report(shape.required("@filename"), shape, self._problems)
            return MeshFile(path, scale, convention="urdf") if path else None
        self._problems.append(shape.problem("error", "is not a shape of URDF, and is left out"))
        return None

    def _material_of(self, visual: Element) -> Material | None:
        element = visual.find("material")
        if element is None:
            return None
        return self._material(element) if element.find("color") else self._materials.get(element.text("@name"))

    def _material(self, element: Element) -> Material:
        material = Material(element.text("@name"))
        if element.text("color@rgba"):
            *color, opacity = element.numbers("color@rgba", (1.0,) * 4)
            material = replace(material, color=tuple(color), opacity=opacity)
        if (texture := element.find("texture")) and (uri := texture.text("@filename")):
            found = self._finder.find_or_report(uri, texture, self._problems, severity="warning")
            material = replace(material, texture=found)
        return material


def _lengths(shape: Element, path: str, count: int = 1) -> Vector:
    shape.required(path)
    lengths = shape.numbers(path, (0.0,) * count)
    if min(lengths) < 0:
        raise shape.bad_value(path, "zero or more")
    return lengths


def _repainted(material: Material | None, gazebo: Element) -> Material | None:
    color = gazebo.numbers("visual/material/diffuse", ())[:3] or script_color(gazebo.text("material"))
    if color and len(color) == 3:
        material = replace(material or Material(), color=color)
    for path in ("laserRetro", "visual/laser_retro"):
        if gazebo.text(path):
            material = replace(material or Material(), laser_retro=gazebo.number(path, 0.0))
    return material
