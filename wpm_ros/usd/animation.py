"""Bakes a prim's animated transform into the keys of a trajectory."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from wpm_ros.rotations import Floats
from wpm_ros.trajectory import Trajectory
from wpm_ros.usd.limits import Budget
from wpm_ros.usd.timeline import Clock
from wpm_ros.usd.units import Units
from wpm_ros.usd.xform_ops import OpCurve

POSITION_TOLERANCE_M = 2e-5
ANGLE_TOLERANCE_RAD = 2e-6

# Two are irrational, so that no whole number of turns can look like standing still.
_PROBES = np.array([0.5 - 12**-0.5, 0.5, 0.5 + 12**-0.5])
_PROBE_MARGIN = 0.8  # The worst error may lie between probes.
_SHORTEST_SPAN_NS = 1000
_SPANS_AT_ONCE = 20_000


class _Curve:
    """A prim's exact transform, in metres with Z up, and how closely keys must follow it."""

    def __init__(self, prim: Usd.Prim, clock: Clock, units: Units, parent_scale: float) -> None:
        self.ops = [OpCurve(op, clock) for op in UsdGeom.Xformable(prim).GetOrderedXformOps()]
        self._units = units
        self._position_tolerance = POSITION_TOLERANCE_M / parent_scale * _PROBE_MARGIN
        self._linear_tolerance = ANGLE_TOLERANCE_RAD * _PROBE_MARGIN
        for op in self.ops:
            if op.kind.startswith("translate"):
                self._position_tolerance += op.rounding * units.meters_per_unit
            else:
                self._linear_tolerance += np.radians(op.rounding) if op.kind.startswith("rotate") else op.rounding

    def at(self, times_ns: NDArray[np.int64], just_before: bool = False) -> Floats:
        matrices = reduce(np.matmul, (op.matrices(times_ns, just_before) for op in self.ops))
        return self._units.conjugate(np.broadcast_to(matrices, (len(times_ns), 4, 4)))

    def differ(self, first: Floats, second: Floats, share: float = 1.0) -> NDArray[np.bool_]:
        """Whether transforms are further apart than this share of the tolerance."""
        gaps = np.linalg.norm((first - second)[:, :3], axis=1)
        scales = np.linalg.norm(first[:, :3, :3], axis=1).max(1)
        turned = gaps[:, :3].max(1) > share * self._linear_tolerance * np.maximum(scales, 1e-6)
        rounding = 1e-15 * np.abs(first[:, :3, 3]).max(1)
        moved: NDArray[np.bool_] = gaps[:, 3] > share * self._position_tolerance + rounding
        return turned | moved


def bake(prim: Usd.Prim, clock: Clock, units: Units, parent_scale: float, keys: Budget) -> Trajectory | None:
    """Keys at the authored times, and between them wherever lines and slerp would stray. None if it never moves."""
    curve = _Curve(prim, clock, units, parent_scale)
    authored_ns = np.unique(np.concatenate([op.times_ns for op in curve.ops]))
    if len(authored_ns) < 2:
        return None
    before, after = curve.at(authored_ns, just_before=True), curve.at(authored_ns)
    jumps = curve.differ(before, after, share=1e-3)
    times_ns = np.concatenate([authored_ns[jumps], authored_ns])
    matrices = np.concatenate([before[jumps], after])

    blends_matrices = any(op.is_animated and op.kind == "transform" for op in curve.ops)
    turns = np.ptp(matrices[:, :3, :3], axis=0).any()
    join = _blended if blends_matrices and turns else Trajectory.from_matrices
    is_new = np.ones(len(times_ns), bool)
    while True:
        order = times_ns.argsort(kind="stable")
        times_ns, matrices, is_new = times_ns[order], matrices[order], is_new[order]
        spans = np.flatnonzero((is_new[:-1] | is_new[1:]) & (np.diff(times_ns) > _SHORTEST_SPAN_NS))
        batches = np.split(spans, range(_SPANS_AT_ONCE, len(spans), _SPANS_AT_ONCE)) if len(spans) else []
        added = [_middles_needed(curve, join, times_ns, matrices, batch) for batch in batches]
        count = sum(map(len, added))
        if not count:
            break
        keys.check(len(times_ns) + count, str(prim.GetPath()))
        is_new = np.arange(len(times_ns) + count) >= len(times_ns)
        times_ns = np.concatenate([times_ns, *added])
        matrices = np.concatenate([matrices, *(curve.at(middles) for middles in added if len(middles))])
    if not np.ptp(matrices, axis=0).any():
        return None
    keys.spend(len(times_ns), str(prim.GetPath()))
    return join(times_ns, matrices)


def _blended(times_ns: NDArray[np.int64], matrices: Floats) -> Trajectory:
    """USD blends matrices entry by entry, which is exactly what a trajectory does with its stretches."""
    unturned = np.tile([0.0, 0.0, 0.0, 1.0], (len(times_ns), 1))
    return Trajectory(times_ns, matrices[:, :3, 3].copy(), unturned, matrices[:, :3, :3].copy())


def _middles_needed(
    curve: _Curve,
    join: Callable[[NDArray[np.int64], Floats], Trajectory],
    times_ns: NDArray[np.int64],
    matrices: Floats,
    spans: NDArray[np.intp],
) -> NDArray[np.int64]:
    """The middle of each span, given by its first key, that a trajectory would not follow."""
    ends = np.stack([spans, spans + 1], 1).ravel()
    trajectory = join(times_ns[ends], matrices[ends])
    starts_ns, lengths_ns = times_ns[spans], times_ns[spans + 1] - times_ns[spans]
    probes_ns = (starts_ns[:, None] + (lengths_ns[:, None] * _PROBES).astype(np.int64)).ravel()
    strays = curve.differ(curve.at(probes_ns), trajectory.matrices(probes_ns)).reshape(len(spans), -1).any(1)
    # At half a turn, rounding would choose the direction.
    strays |= np.abs((trajectory.rotations[::2] * trajectory.rotations[1::2]).sum(1)) < 1e-3
    middles_ns: NDArray[np.int64] = (starts_ns + lengths_ns // 2)[strays]
    return middles_ns
