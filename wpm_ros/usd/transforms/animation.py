"""Bakes a prim's animated transform into the keys of a trajectory."""

import re
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.usd.stage.limits import Budget
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.time_codes import TimeCodes
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.transforms.xform_ops import OpCurve

POSITION_TOLERANCE_M = 2e-5
ANGLE_TOLERANCE_RAD = 2e-6

# Two are irrational, so that no whole number of turns can look like standing still.
_PROBES = np.array([0.5 - 12**-0.5, 0.5, 0.5 + 12**-0.5])
_PROBE_MARGIN = 0.8  # The worst error may lie between probes.
_SHORTEST_SPAN_NS = 1000
_SPANS_AT_ONCE = 20_000
_WIDEST_TURN_DEG = 170
_MOST_PARTS = 32

Times = NDArray[np.int64]
Join = Callable[[Times, Floats], Trajectory]


class _Curve:
    """A curve is a prim's exact transform over time, in metres with Z up, with the tolerances for following it."""

    def __init__(self, prim: Usd.Prim, time_codes: TimeCodes, units: Units, parent_scale: float) -> None:
        self.ops = [OpCurve(op, time_codes) for op in UsdGeom.Xformable(prim).GetOrderedXformOps()]
        self.turning = [op for op in self.ops if len(op.times_ns) and op.kind.startswith(("rotate", "orient"))]
        self._units = units
        self._position_tolerance = POSITION_TOLERANCE_M / parent_scale * _PROBE_MARGIN
        self._linear_tolerance = ANGLE_TOLERANCE_RAD * _PROBE_MARGIN
        for op in self.ops:
            if op.kind.startswith("translate"):
                self._position_tolerance += op.rounding * units.meters_per_unit
            else:
                self._linear_tolerance += np.radians(op.rounding) if op.kind.startswith("rotate") else op.rounding

    def at(self, times_ns: Times, just_before: bool = False) -> Floats:
        """Returns the [times, 4, 4] transforms at the times, or their limits from just before them."""
        matrices = reduce(np.matmul, (op.matrices(times_ns, just_before) for op in self.ops))
        return self._units.conjugate(np.broadcast_to(matrices, (len(times_ns), 4, 4)))

    def is_straight(self) -> bool:
        """Says whether it only slides and turns about one axis through its origin, so lines and slerp are exact."""
        changes = [op.changing_values for op in self.ops]
        kinds = " ".join(op.kind for op in self.ops) + " "
        if None in changes or not re.fullmatch(r"(translate\w* )*((rotate\w*|orient) )*(scale\w* )*", kinds):
            return False
        scales = [op for op in self.ops if op.kind.startswith("scale")]
        is_solid = all(not len(op.times_ns) and op.matrices(op.times_ns, False)[0].diagonal().all() for op in scales)
        return is_solid and sum(op.changing_values or 0 for op in self.turning) <= 1

    def error(self, exact: Floats, other: Floats) -> Floats:
        """Returns how far apart pairs of transforms are, as multiples of the tolerance."""
        differences = (exact - other)[:, :3]
        gaps = np.sqrt(np.einsum("nij,nij->jn", differences, differences))
        scales = np.sqrt(np.einsum("nij,nij->jn", exact[:, :3, :3], exact[:, :3, :3]).max(0))
        rounding = 1e-15 * np.abs(exact[:, :3, 3]).max(1)
        turned = gaps[:3].max(0) / (self._linear_tolerance * np.maximum(scales, 1e-6))
        errors: Floats = np.maximum(turned, (gaps[3] - rounding) / self._position_tolerance)
        return errors


def bake(
    prim: Usd.Prim, time_codes: TimeCodes, units: Units, parent_scale: float, keys: Budget, report: Report
) -> Trajectory | None:
    """Turns a prim's animated transform into a trajectory, or returns None if it never moves.

    There are keys at the authored times, and between them wherever lines and slerp would stray.
    """
    curve = _Curve(prim, time_codes, units, parent_scale)
    path = str(prim.GetPath())
    check = partial(keys.check, prim=path)
    times_ns = np.unique(np.concatenate([op.times_ns for op in curve.ops]))
    if len(times_ns) < 2:
        return None
    if any(op.wraps for op in curve.ops):
        report.add("note", path, "its Euler angles wrap between frames; it turns the short way there, unlike in USD")
    if curve.turning:
        parts = np.sum([op.turns_deg(times_ns) for op in curve.turning], 0) / _WIDEST_TURN_DEG
        added = _cuts(times_ns[:-1], np.diff(times_ns), parts, len(times_ns), check)
        times_ns = np.sort(np.concatenate([times_ns, added]))
    matrices = curve.at(times_ns)
    if any(op.may_jump for op in curve.ops):
        before = curve.at(times_ns, just_before=True)
        jumps = np.flatnonzero(curve.error(before, matrices) > 1e-3)
        times_ns = np.insert(times_ns, jumps, times_ns[jumps])
        matrices = np.insert(matrices, jumps, before[jumps], 0)

    blends_matrices = any(op.is_animated and op.kind == "transform" for op in curve.ops)
    join = _blended if blends_matrices and np.ptp(matrices[:, :3, :3], axis=0).any() else Trajectory.from_matrices
    if not curve.is_straight():
        times_ns, matrices = _refined(curve, join, times_ns, matrices, check)
    if (matrices == matrices[0]).all():
        return None
    keys.spend(len(times_ns), path)
    return join(times_ns, matrices)


def _blended(times_ns: Times, matrices: Floats) -> Trajectory:
    """Returns a trajectory that blends its matrices entry by entry, as USD does, by keeping them as stretches."""
    unturned = np.tile([0.0, 0.0, 0.0, 1.0], (len(times_ns), 1))
    return Trajectory(times_ns, matrices[:, :3, 3].copy(), unturned, matrices[:, :3, :3].copy())


def _refined(
    curve: _Curve, join: Join, times_ns: Times, matrices: Floats, check: Callable[[int], None]
) -> tuple[Times, Floats]:
    """Adds keys until every span follows the curve. `check` refuses too many."""
    is_new = np.ones(len(times_ns), bool)
    while True:
        is_untested = is_new[:-1] | is_new[1:]
        spans = np.flatnonzero(is_untested & (np.diff(times_ns) > _SHORTEST_SPAN_NS))
        if not len(spans):
            break
        batches = np.split(spans, range(_SPANS_AT_ONCE, len(spans), _SPANS_AT_ONCE))
        parts = np.concatenate([_parts_needed(curve, join, times_ns, matrices, batch) for batch in batches])
        added = _cuts(times_ns[spans], np.diff(times_ns)[spans], parts, len(times_ns), check)
        if not len(added):
            break
        rows = times_ns.searchsorted(added)
        is_new = np.insert(np.zeros(len(times_ns), bool), rows, True)
        times_ns = np.insert(times_ns, rows, added)
        matrices = np.insert(matrices, rows, curve.at(added), 0)
    return times_ns, matrices


def _parts_needed(curve: _Curve, join: Join, times_ns: Times, matrices: Floats, spans: NDArray[np.intp]) -> Floats:
    """Returns into how many parts each span must be cut. A span is given by the number of its first key."""
    ends, rows = np.unique(np.concatenate([spans, spans + 1]), return_inverse=True)
    trajectory = join(times_ns[ends], matrices[ends])
    starts_ns, lengths_ns = times_ns[spans], times_ns[spans + 1] - times_ns[spans]
    probes_ns = (starts_ns[:, None] + (lengths_ns[:, None] * _PROBES).astype(np.int64)).ravel()
    errors = curve.error(curve.at(probes_ns), trajectory.matrices(probes_ns)).reshape(len(spans), -1).max(1)
    # A smooth curve's error falls with the square of the span. A corner's does not, so it is approached in steps.
    parts = np.where(errors > 1, 1.02 * np.sqrt(errors), 1)
    parts = np.where(parts > _MOST_PARTS, np.minimum(parts / (_MOST_PARTS / 2), _MOST_PARTS), parts)
    # At half a turn, rounding would choose the direction.
    starts, stops = trajectory.rotations[rows.reshape(2, -1)]
    return np.where(np.abs((starts * stops).sum(1)) < 1e-3, np.maximum(parts, 2), parts)


def _cuts(starts_ns: Times, lengths_ns: Times, parts: Floats, key_count: int, check: Callable[[int], None]) -> Times:
    """Returns the times that divide each span evenly into at least `parts`. They add to `key_count` keys."""
    most_parts = 2 * lengths_ns // _SHORTEST_SPAN_NS
    counts = np.maximum(np.minimum(np.ceil(parts), most_parts), 1).astype(np.int64)
    check(key_count + int((counts - 1).sum()))
    spans = np.arange(len(counts)).repeat(counts - 1)
    steps = np.arange(1, len(spans) + 1) - spans.searchsorted(spans)
    return starts_ns[spans] + (lengths_ns[spans] * (steps / counts[spans])).astype(np.int64)
