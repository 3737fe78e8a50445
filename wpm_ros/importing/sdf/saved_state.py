"""The `<state>` that Gazebo Classic saves with a world: where things were moved to, and how they were scaled."""

import math
from dataclasses import replace

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import (
    ORIGIN,
    Box,
    Cylinder,
    Geometry,
    Link,
    MeshFile,
    Placement,
    Shape,
    Sphere,
    Vector,
)
from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.frames import written_pose

_UNSCALED = (1.0, 1.0, 1.0)


def with_state(placements: list[Placement], state: Element, parent: Pose = ORIGIN) -> list[Placement]:
    """Returns the placements as `state` has them. Its poses are all in the world, where their `parent` is."""
    saved = {model.text("@name"): model for model in state.find_all("model")}
    return [_restored(each, saved[each.name], parent) if each.name in saved else each for each in placements]


def _restored(placement: Placement, saved: Element, parent: Pose) -> Placement:
    in_world = written_pose(saved) if saved.find("pose") else parent @ placement.pose
    scale = saved.numbers("scale", _UNSCALED)
    link_poses = {link.text("@name"): written_pose(link) for link in saved.find_all("link") if link.find("pose")}
    links = []
    for link in placement.model.links:
        if link.name in link_poses and _differ(link_poses[link.name], in_world @ link.pose):
            link = replace(link, pose=in_world.inverse() @ link_poses[link.name])
        links.append(link if scale == _UNSCALED else _scaled_link(link, scale))
    nested = with_state(placement.model.models, saved, in_world)
    model = placement.model
    if links != model.links or nested != model.models:
        model = replace(model, links=links, models=nested)
    return replace(placement, model=model, pose=parent.inverse() @ in_world)


def _differ(first: Pose, second: Pose) -> bool:
    """Whether two poses differ by more than the six digits that are saved, so that a model cannot stay shared."""
    difference = first.inverse() @ second
    return math.hypot(*difference.position) > 2e-4 or math.hypot(*difference.rotation[:3]) > 2e-5


def _scaled_link(link: Link, scale: Vector) -> Link:
    def scaled(shape: Shape) -> Shape:
        pose = Pose(_times(shape.pose.position, scale), shape.pose.rotation)
        return replace(shape, geometry=_scaled(shape.geometry, scale), pose=pose)

    return replace(link, visuals=list(map(scaled, link.visuals)), collisions=list(map(scaled, link.collisions)))


def _scaled(geometry: Geometry, scale: Vector) -> Geometry:
    match geometry:
        case Box(size):
            return Box(_times(size, scale))
        case Sphere(radius):
            return Sphere(radius * max(scale))
        case Cylinder(radius, length):
            return Cylinder(radius * max(scale[:2]), length * scale[2])
        case MeshFile():
            return replace(geometry, scale=_times(geometry.scale, scale))
    return geometry


def _times(values: Vector, scale: Vector) -> Vector:
    return tuple(value * factor for value, factor in zip(values, scale, strict=True))
