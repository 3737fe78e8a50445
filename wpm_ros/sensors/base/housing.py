"""Finds the housing that a ray sensor should see past, and how much of its view its own robot still blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats, without_scale
from wpm_ros.scene.data import Scene
from wpm_ros.sensors.base.housing_survey import Survey, box_of, hit_distances, spread_directions, survey_of
from wpm_ros.tracing.device import Mirror

LARGEST_HOUSING_M = 0.3
"""A housing is no longer than this along any of the sensor's axes."""
BLOCKING_REACH_M = 0.6
"""A robot blocks a ray that it stops within this distance. Farther away, it may be a cabin that is meant to be seen."""
MOST_AIMS = 128
"""How many of a sensor's directions are tried."""

_MOST_OF_THE_VIEW = 0.5
_ENCLOSING_SHARE = 0.6
"""The share of all directions that an enclosing part covers. A surface that the sensor sits on covers a half."""
_JOINTLY_ENCLOSING_SHARE = 0.8
_TOUCHING_M = 1e-4
_ALL_ROUND = spread_directions(64)
_NAMED_PARTS = 3


@dataclass(frozen=True, eq=False)
class View:
    """A view says where a sensor's rays start and where they go."""

    aims: Floats = field(default_factory=lambda: spread_directions(32, np.radians(20)))
    """[rays, 3] unit directions in a mount's frame. By default they lie within 20 degrees of +X."""
    mounts: Floats = field(default_factory=lambda: np.eye(4)[None])
    """[mounts, 4, 4] transforms to the sensor's frame from each frame in which the rays start."""
    start_m: float = 0.0
    """Rays pass through whatever is nearer than this."""
    responses: Mirror | None = None
    """The sensor's material responses. With them, surfaces that let its waves through do not count as blocking."""


@dataclass(eq=False)
class Surroundings:
    """A sensor's surroundings are the instances close to it that are its own, as rows of `Scene.instances`."""

    housings: set[int] = field(default_factory=set)
    """The parts that enclose the sensor, with whatever lies inside them."""
    robot: set[int] = field(default_factory=set)
    """The parts of its robot that are within reach."""
    blocked_share: float = 0.0
    """The share of the view that the robot blocks once the housings are gone, at the mount where it is largest."""
    blockers: list[int] = field(default_factory=list)
    """The parts that block that mount, the worst first."""

    def note(self, scene: Scene) -> str:
        """Returns a note that names the housings, or nothing if there are none."""
        if not self.housings:
            return ""
        return f"sees past its housing, {_listed(scene, sorted(self.housings))}"

    def impairment(self, scene: Scene) -> str:
        """Returns a warning if the robot blocks most of the view, or else nothing."""
        if self.blocked_share <= _MOST_OF_THE_VIEW:
            return ""
        return (
            f"its own robot blocks about {100 * self.blocked_share:.0f} % of its view, "
            f"with {_listed(scene, self.blockers)}; move the sensor, or list what it should see past in ignore_prims"
        )


@dataclass(frozen=True, eq=False)
class _Part:
    """A part is the surface of one instance, in the frame of a mount."""

    row: int
    on_robot: bool
    triangles: Floats
    is_opaque: NDArray[np.bool_]
    box: Floats

    @property
    def is_small(self) -> bool:
        return bool((self.box[1] - self.box[0]).max() <= LARGEST_HOUSING_M)


def find_surroundings(
    scene: Scene, nodes: Sequence[int], axes: Floats, view: View, ignored: NDArray[np.uint8]
) -> Surroundings:
    """Looks around every mount of every tile. `ignored` has a flag for each instance, or is empty."""
    survey = survey_of(scene)
    found = Surroundings()
    aims = view.aims[sample_rows(len(view.aims))]
    mounts = np.unique(view.mounts, axis=0)
    is_opaque = np.ones(len(scene.materials), bool)
    if view.responses is not None:
        is_opaque = view.responses.host["transmission"] == 0
    for node in nodes:
        poses = without_scale(survey.node_matrices[[node]], axes) @ mounts
        near = survey.neighbours(node, poses[:, :3, 3], BLOCKING_REACH_M)
        candidates = [
            (int(row), bool(on_robot))
            for row, on_robot in zip(near.rows, near.on_robot, strict=True)
            if not (len(ignored) and ignored[survey.owners[row]])
        ]
        for pose in poses if candidates else ():
            parts = _parts_at(survey, pose, candidates, is_opaque)
            found.housings |= _housing_rows(parts, aims, view.start_m)
            robot = [part for part in parts if part.on_robot and part.row not in found.housings]
            found.robot |= {part.row for part in robot}
            share, blockers = _blockage(robot, aims, view.start_m)
            if share > found.blocked_share:
                found.blocked_share, found.blockers = share, blockers
    return found


def sample_rows(count: int) -> NDArray[np.intp]:
    """Picks at most `MOST_AIMS` of `count` rows. Steps of the golden ratio fall in step with no scan pattern."""
    if count <= MOST_AIMS:
        return np.arange(count)
    fractions = np.arange(MOST_AIMS) * (np.sqrt(5) - 1) / 2 % 1
    return (fractions * count).astype(np.intp)


def is_enclosed_by(triangles: Floats) -> bool:
    """Tells whether a surface covers clearly more than half of all directions from the origin."""
    return _covered_share(_seen_from_within(triangles), _ALL_ROUND) > _ENCLOSING_SHARE


def box_holds(box: Floats, lows: Floats, highs: Floats) -> NDArray[np.bool_]:
    """Tells whether a box holds each of the boxes with these corners. Touching its faces counts."""
    return np.asarray(((lows >= box[0] - _TOUCHING_M) & (highs <= box[1] + _TOUCHING_M)).all(-1))


def _parts_at(
    survey: Survey, pose: Floats, candidates: list[tuple[int, bool]], is_opaque: NDArray[np.bool_]
) -> list[_Part]:
    """Returns the robot's parts within reach of a mount, and any other part that may belong to its housing."""
    rows = np.array([row for row, _ in candidates])
    on_robot = np.array([flag for _, flag in candidates])
    position = pose[:3, 3]
    gaps = np.maximum(survey.lows[rows] - position, position - survey.highs[rows]).max(1)
    sizes = (survey.highs[rows] - survey.lows[rows]).max(1)
    # A box along the world's axes is up to the root of 3 larger than one along the sensor's.
    is_small = sizes <= LARGEST_HOUSING_M * np.sqrt(3)
    may_enclose = is_small & (gaps <= _TOUCHING_M)
    may_lie_inside = is_small & (gaps <= sizes[may_enclose].max(initial=-np.inf))
    is_wanted = may_enclose | may_lie_inside | (on_robot & (gaps <= BLOCKING_REACH_M))

    to_mount = np.linalg.inv(pose).astype(np.float64)
    owners = survey.owners[rows]
    parts = []
    for owner in np.unique(owners[is_wanted]):
        members = rows[owners == owner]
        triangles = np.concatenate([survey.triangles(row, to_mount) for row in members])
        materials = np.concatenate([survey.materials(row) for row in members])
        is_own = bool(on_robot[owners == owner][0])
        parts.append(_Part(int(owner), is_own, triangles, is_opaque[materials], box_of(triangles)))
    return parts


def _housing_rows(parts: list[_Part], aims: Floats, start_m: float) -> set[int]:
    """Returns the rows of the parts that make up the housing at the origin, and of those inside it."""
    shells = [part for part in parts if _is_housing(part, aims, start_m)]
    if not shells:
        shells = _housing_of_several_parts(parts, aims, start_m)
    if not shells:
        return set()
    box = box_of(np.array([shell.box for shell in shells]))
    return {part.row for part in parts if box_holds(box, *part.box)}


def _is_housing(part: _Part, aims: Floats, start_m: float) -> bool:
    """Tells whether a part is small, blocks most of the view, and lies all round the origin."""
    if not part.is_small or not box_holds(part.box, np.zeros(3), np.zeros(3)):
        return False
    triangles = _seen_from_within(part.triangles)
    is_blocked = np.isfinite(hit_distances(triangles, aims, start_m))
    if is_blocked.mean() < _MOST_OF_THE_VIEW:
        return False
    # A ring with no lid and no floor covers few directions, but it is behind the sensor wherever it is ahead.
    return is_enclosed_by(part.triangles) or _covered_share(triangles, -aims[is_blocked]) >= _JOINTLY_ENCLOSING_SHARE


def _housing_of_several_parts(parts: list[_Part], aims: Floats, start_m: float) -> list[_Part]:
    """Returns the robot's small parts that enclose the origin only together, as two half shells do."""
    close = [part for part in parts if part.on_robot and part.is_small and np.abs(part.box).max() <= LARGEST_HOUSING_M]
    if len(close) < 2:
        return []
    triangles = np.concatenate([part.triangles for part in close])
    if _covered_share(triangles, aims, start_m) < _MOST_OF_THE_VIEW:
        return []
    first_hits = _first_hits([hit_distances(part.triangles, _ALL_ROUND) for part in close])
    if len(first_hits) < _JOINTLY_ENCLOSING_SHARE * len(_ALL_ROUND):
        return []
    shells = [close[number] for number in np.unique(first_hits)]
    box = box_of(np.array([shell.box for shell in shells]))
    return shells if (box[1] - box[0]).max() <= LARGEST_HOUSING_M else []


def _blockage(parts: list[_Part], aims: Floats, start_m: float) -> tuple[float, list[int]]:
    """Returns the share of the aims that the parts block, and the rows of those that do, the worst first."""
    if not parts:
        return 0.0, []
    first_hits = _first_hits([hit_distances(part.triangles[part.is_opaque], aims, start_m) for part in parts])
    numbers, counts = np.unique(first_hits, return_counts=True)
    return len(first_hits) / len(aims), [parts[number].row for number in numbers[np.argsort(-counts, kind="stable")]]


def _first_hits(distances_by_part: list[Floats]) -> NDArray[np.intp]:
    """Returns, for each ray that is stopped within reach, the number of the part that stops it."""
    distances = np.array(distances_by_part)
    return np.asarray(distances.argmin(0)[distances.min(0) <= BLOCKING_REACH_M])


def _covered_share(triangles: Floats, aims: Floats, start_m: float = 0.0) -> float:
    return float(np.isfinite(hit_distances(triangles, aims, start_m)).mean())


def _seen_from_within(triangles: Floats) -> Floats:
    """Moves the origin a hair toward a surface's middle, so that a sensor on its very skin counts as inside."""
    middle = box_of(triangles).mean(0)
    return triangles - middle * _TOUCHING_M / max(float(np.linalg.norm(middle)), _TOUCHING_M)


def _listed(scene: Scene, rows: Sequence[int]) -> str:
    names = ", ".join(scene.instances.name_of(row) for row in rows[:_NAMED_PARTS])
    return f"{names} and {len(rows) - _NAMED_PARTS} more" if len(rows) > _NAMED_PARTS else names
