"""This module copies what a deforming gprim needs out of the stage, so that tracing never reads the stage again.

An array that USD hands over may be a view of a memory-mapped file. It changes when the file is overwritten, and reading
it kills the process once the file is truncated. So nothing that outlives loading may refer to one, or to a prim.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pxr import Usd

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Deformation
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, reason
from wpm_ros.usd.stage.time_codes import TimeCodes, sample_codes
from wpm_ros.usd.stage.values import vectors

Points = NDArray[np.floating[Any]]
Step = Callable[[Points], Points]

LARGEST_COORDINATE = 1e15
"""A larger value counts as not finite, since its square leaves the range of float32."""

BYTES_PER_TRIANGLE = 300
"""About what tracing holds for a deforming triangle, of which it keeps several shapes at once."""

BYTES_PER_KEY = 500
"""About what a key costs apart from its arrays."""


class Pose(NamedTuple):
    """A pose is a copy of all that gives a gprim's points at one time."""

    points: Points
    steps: tuple[Step, ...] = ()
    """What is still to be done to the points, such as skinning. The inputs take far less memory than the results."""

    def compute(self) -> Points:
        """Returns the points after all the steps."""
        points = self.points
        for step in self.steps:
            points = step(points)
        return points


class PoseSource(Protocol):
    """A pose source reads the poses of one gprim from the stage."""

    codes: list[float]
    """The time codes between which the points move in straight lines."""

    def pose_at(self, code: float) -> Pose:
        """Returns the pose at a time code, or raises PrimError if it could not be computed."""

    def bytes_needed(self, codes: Sequence[float]) -> int:
        """Returns about how much memory the poses at these time codes take, without copying them."""


class AuthoredPoints:
    """This pose source reads a gprim's `points` attribute."""

    def __init__(self, prim: Usd.Prim, time_codes: TimeCodes) -> None:
        self._attribute = prim.GetAttribute("points")
        self.codes = sample_codes([self._attribute])
        if self.codes and time_codes.may_jump([self._attribute]):
            self.codes = time_codes.with_left_limits(self.codes)

    def pose_at(self, code: float) -> Pose:
        """Returns a copy of the points at a time code."""
        return Pose(self._view(code).copy())

    def bytes_needed(self, codes: Sequence[float]) -> int:
        """Returns the size of the samples at these time codes, going by the first."""
        return len(codes) * (self._view(codes[0]).nbytes + BYTES_PER_KEY)

    def _view(self, code: float) -> Points:
        return vectors(self._attribute.Get(code), "points")


@dataclass(frozen=True, eq=False)
class _Keys:
    """These are the poses of a deforming mesh. Where one is broken, the mesh is as it was loaded."""

    poses: list[Pose | None]
    loaded: NDArray[np.float32]
    centre: Floats

    def points_at(self, key: int) -> NDArray[np.float32]:
        pose = self.poses[key]
        if pose is None:
            return self.loaded
        points = pose.compute()
        return np.where(np.abs(points) < LARGEST_COORDINATE, points - self.centre, self.loaded).astype(np.float32)


def deformed(
    shape: Shape, source: PoseSource, codes: Sequence[float], time_codes: TimeCodes, report: Report, path: str
) -> Shape:
    """Returns `shape` with a mesh that moves through the poses at `codes`. Broken poses are reported under `path`."""
    mesh = shape.mesh
    times_ns, distinct = np.unique(time_codes.to_ns(codes), return_index=True)
    poses: list[Pose | None] = []
    faults = []
    checked = None
    for index in distinct:
        try:
            pose = source.pose_at(codes[index])
            if len(pose.points) != len(mesh.points):
                raise PrimError(f"points has {len(pose.points):,} entries where the mesh has {len(mesh.points):,}")
        except BAD_DATA as error:
            faults.append((codes[index], reason(error)))
            poses.append(None)
            continue
        if pose.points is not checked and not _are_finite(pose.points, mesh.triangles):
            faults.append((codes[index], "points has a value that is not finite"))
        checked = pose.points  # The poses of a skin all start from one array.
        poses.append(pose)
    if faults:
        code, why = faults[0]
        message = f"{len(faults):,} of its {len(poses):,} poses are broken, and it jumps back to its first shape there"
        report.add("error", path, f"{message}; at time code {code:g}, {why}")
    keys = _Keys(poses, mesh.points, shape.matrix[:3, 3])
    return replace(shape, mesh=replace(mesh, deformation=Deformation(times_ns, keys.points_at)))


def _are_finite(points: Points, triangles: NDArray[np.int32]) -> bool:
    """Tells whether all the points that triangles use are finite."""
    is_finite = np.abs(points) < LARGEST_COORDINATE
    return bool(is_finite.all() or is_finite[triangles].all())
