"""Noticing a sensor that looks at the floor, because a prim looks along its -Z unless someone turns it."""

import math
from collections.abc import Iterable, Iterator

from wpm_ros.bodies import Body
from wpm_ros.core.rotations import Floats, without_scale
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.sensors.base.kind import FoundSensor

_STRAIGHT_DOWN_DEG = -85
_ADVICE = (
    "looks straight down, since a sensor prim looks along its -Z; to level it, give it "
    'xformOp:rotateXYZ = (90, 0, -90) or wpm:axes = "ros", or say that you mean it with wpm:axes = "camera"'
)


def elevation_deg(pose: Floats) -> float:
    """How far above the horizon a sensor with this world pose looks."""
    return math.degrees(math.atan2(pose[2, 0], math.hypot(pose[0, 0], pose[1, 0])))


def looks_down(pose: Floats) -> bool:
    return elevation_deg(pose) < _STRAIGHT_DOWN_DEG


def aim_problems(scene: Scene, sensors: Iterable[FoundSensor], bodies: Iterable[Body]) -> Iterator[Problem]:
    """A warning for each sensor that looks down at time zero, unless its author has stated its axes."""
    placed = {body.path for body in bodies if body.trajectory or body.config.follow_frame}
    for sensor in sensors:
        if not sensor.kind.omni_prim or "axes" in sensor.definition.values:
            continue
        for path in sensor.definition.tiles:
            prim = scene.prims.get(path)
            if prim is None or prim.type_name == "Camera" or path in placed:
                continue
            if looks_down(without_scale(scene.hierarchy.world_matrix(path)[None], sensor.authored_axes(scene))[0]):
                yield Problem("warning", path, _ADVICE, prim.layer)
