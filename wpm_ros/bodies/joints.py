"""A robot's movable joints, as read from its UsdPhysics prims."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from wpm_ros.bodies.robot_config import JointConfig
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats, matrix_from_quaternion, matrix_from_rotation_vector, rigid_transform
from wpm_ros.core.suggest import suggest
from wpm_ros.scene.data import PrimData, Problem, Scene

_SLIDES_BY_TYPE = {"PhysicsRevoluteJoint": False, "PhysicsPrismaticJoint": True}


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint turns or slides its child link. Its position is in radians or metres, and is zero as authored."""

    path: str
    name: str
    config: JointConfig
    parent: str
    """The path of the link that carries it, or an empty text for the world."""
    child: str
    slides: bool
    axis: Floats
    """A unit vector, in the child's frame."""
    pivot: Floats
    """A point on the axis, in the child's frame."""
    limits: tuple[float, float]
    leader: str = ""
    """For a mimic joint, the name of the free joint that sets its position, with `multiplier` and `offset`."""
    multiplier: float = 1.0
    offset: float = 0.0

    @property
    def is_continuous(self) -> bool:
        return not self.slides and self.limits == (-math.inf, math.inf)

    def moves(self, positions: Floats) -> Floats:
        """Returns the [positions, 4, 4] transforms from the child's frame to where that frame is at position zero."""
        vectors = positions[:, None] * self.axis
        if self.slides:
            return rigid_transform(vectors, np.tile(np.eye(3), (len(positions), 1, 1)))
        rotations = matrix_from_rotation_vector(vectors)
        return rigid_transform(self.pivot - rotations @ self.pivot, rotations)


def read_joints(scene: Scene, prims: Iterable[PrimData], problems: list[Problem]) -> tuple[Joint, ...]:
    """Returns the revolute and prismatic joints among one robot's prims, and reports those that cannot move."""

    def report(path: str, error: Exception) -> None:
        problems.append(Problem("error", path, f"the joint cannot move: {error}", scene.prims[path].layer))

    joints: dict[str, Joint] = {}
    for prim in prims:
        if prim.type_name not in _SLIDES_BY_TYPE or not prim.attributes.get("physics:jointEnabled", True):
            continue
        try:
            joint = _read_joint(scene, prim)
            if rival := next((item for item in joints.values() if _clash(item, joint)), None):
                raise ConfigError(f"{rival.path} has the same name or the same child link")
            joints[joint.name] = joint
        except (ValueError, TypeError) as error:
            report(prim.path, error)
    resolved = []
    for joint in joints.values():
        try:
            resolved.append(_with_leader(joint, joints))
        except ConfigError as error:
            report(joint.path, error)
    return tuple(resolved)


def _clash(first: Joint, second: Joint) -> bool:
    return first.name == second.name or first.child == second.child


def _read_joint(scene: Scene, prim: PrimData) -> Joint:
    config, slides = JointConfig.from_flat(prim.settings(JointConfig.usd_prefix)), _SLIDES_BY_TYPE[prim.type_name]
    parent, child = (next(iter(prim.relationships.get(f"physics:body{side}", ())), "") for side in "01")
    _check_links(scene, parent, child)
    real, *imaginary = prim.attributes.get("physics:localRot1", (1, 0, 0, 0))
    turn = np.array([*imaginary, real], np.float64)
    axes = scene.stage_axes @ matrix_from_quaternion(turn / (np.linalg.norm(turn) or math.nan))
    axis = axes[:, ("X", "Y", "Z").index(prim.attributes.get("physics:axis", "X"))]
    pivot = scene.stage_axes @ np.array(prim.attributes.get("physics:localPos1", (0, 0, 0))) * scene.meters_per_unit
    if not np.isfinite([axis, pivot]).all():
        raise ConfigError("physics:localPos1 or physics:localRot1 is not a finite pose")
    unit = scene.meters_per_unit if slides else math.pi / 180
    lower = unit * prim.attributes.get("physics:lowerLimit", -math.inf)
    upper = unit * prim.attributes.get("physics:upperLimit", math.inf)
    name = config.name or prim.path.rpartition("/")[2]
    return Joint(prim.path, name, config, parent, child, slides, axis, pivot, (lower, upper))


def _check_links(scene: Scene, parent: str, child: str) -> None:
    hierarchy = scene.hierarchy
    if child not in hierarchy.nodes or (parent and parent not in hierarchy.nodes):
        raise ConfigError("physics:body1, and physics:body0 unless it is the world, should name a prim that exists")
    node, wanted = hierarchy.parents[hierarchy.nodes[child]], hierarchy.nodes.get(parent, -1)
    while node not in (wanted, -1):
        node = hierarchy.parents[node]
    if node != wanted:
        raise ConfigError(f"physics:body1 should be the link that physics:body0 carries, and {child} is not")
    for matrix in (hierarchy.world_matrix(child), hierarchy.matrices[hierarchy.nodes[child]]):
        if not np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-5):
            raise ConfigError(f"{child} is scaled; scale the shapes below the link instead")


def _with_leader(joint: Joint, joints: dict[str, Joint]) -> Joint:
    """Follows a chain of mimic joints to the free one."""
    leader, multiplier, offset = joint, 1.0, 0.0
    for _ in joints:
        config = leader.config
        if not config.mimic:
            return (
                joint if leader is joint else replace(joint, leader=leader.name, multiplier=multiplier, offset=offset)
            )
        if config.mimic not in joints:
            raise ConfigError(f"wpm:joint:mimic names no movable joint: {config.mimic}{suggest(config.mimic, joints)}")
        offset += multiplier * config.mimic_offset
        multiplier *= config.mimic_multiplier
        leader = joints[config.mimic]
    raise ConfigError("wpm:joint:mimic leads round in a circle")
