"""Evaluates a transform op as a function of time, in float64.

USD interpolates in the authored precision, and its rounding would pass for a curve that needs more keys.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from wpm_ros.core.rotations import Floats, angle_between, matrix_from_quaternion, slerp
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.time_codes import TimeCodes
from wpm_ros.usd.transforms.euler_wraps import unwrapped_ends

_AXES = "XYZ"
_IDENTITY = np.eye(4)[None]


class OpCurve:
    """An op curve gives one transform op's matrix at any time, from its time samples or its spline."""

    def __init__(self, op: UsdGeom.XformOp, time_codes: TimeCodes) -> None:
        self._time_codes = time_codes
        self._is_inverse = op.IsInverseOp()
        attribute = op.GetAttr()
        self.kind: str = UsdGeom.XformOp.GetOpTypeToken(op.GetOpType())
        self.is_animated: bool = attribute.ValueMightBeTimeVarying()
        self._query = Usd.AttributeQuery(attribute)
        self._spline = attribute.GetSpline() if self.is_animated and attribute.HasSpline() else None
        codes: list[float] = []
        if self.is_animated:
            codes = self._knot_codes() if self._spline else attribute.GetTimeSamples()
        self.times_ns = time_codes.to_ns(codes)
        self._codes = np.array(codes or [0.0])
        self._values_from = self._read(codes or [0.0])
        self._values_until = self._values_from
        if codes:
            self._values_until = self._read([Usd.TimeCode.PreTime(code) for code in codes])
        self.may_jump = not np.array_equal(self._values_from, self._values_until)
        self.wraps = False
        """Whether its angles wrap between samples, and are followed the short way there."""
        if self.kind.startswith("rotate") and len(codes) > 1 and not self._spline:
            self._unwrap()
        self._fixed = None if codes else self._matrices(self._values_from)
        self.rounding = 0.0
        """How far apart the values lie that a spline of less than double precision can take."""
        if self._spline:
            epsilon = {"float": 2.0**-23, "half": 2.0**-10}.get(str(attribute.GetTypeName()), 0.0)
            self.rounding = float(epsilon * np.abs(self._values_from).max())

    @property
    def changing_values(self) -> int | None:
        """This is how many of the op's values change, counting a quaternion as one. It is None for a spline."""
        if self._spline:
            return None
        if self._fixed is not None:
            return 0
        values = np.concatenate([self._values_from, self._values_until])
        changing = int(np.count_nonzero((values != values[0]).any(0)))
        return min(changing, 1) if self.kind == "orient" else changing

    def matrices(self, times_ns: NDArray[np.int64], just_before: bool) -> Floats:
        """Returns the [times, 4, 4] matrices in the stage's units, or just one if the op never changes."""
        return self._matrices(self._values(times_ns, just_before)) if self._fixed is None else self._fixed

    def turns_deg(self, times_ns: NDArray[np.int64]) -> Floats:
        """Returns how far an animated rotation turns from each time to the next."""
        starts, ends = self._values(times_ns[:-1], False), self._values(times_ns[1:], True)
        if self.kind == "orient":
            return np.asarray(np.degrees(angle_between(starts, ends)))
        return np.asarray(np.abs(ends - starts).sum(1))

    def _unwrap(self) -> None:
        order = self.kind.removeprefix("rotate")
        middle_axis = _AXES.index(order[1]) if len(order) == 3 else None
        ends = unwrapped_ends(self.times_ns, self._values_from[:-1], self._values_until[1:], middle_axis)
        self.wraps = not np.array_equal(ends, self._values_until[1:])
        self._values_until[1:] = ends

    def _values(self, times_ns: NDArray[np.int64], just_before: bool) -> Floats:
        if self._spline:
            return self._spline_values(times_ns, just_before)
        return self._sampled_values(times_ns, just_before)

    def _matrices(self, values: Floats) -> Floats:
        matrices = _op_matrices(self.kind, values)
        return np.asarray(np.linalg.inv(matrices), np.float64) if self._is_inverse else matrices

    def _knot_codes(self) -> list[float]:
        """Returns the knots' time codes, with their repeats from time zero to the end of the stage."""
        assert self._spline
        codes = list(self._spline.GetKnots().keys())
        first, last = codes[0], codes[-1]
        start, end = min(first, 0.0), max(last, self._time_codes.end_code)
        if self._spline.HasExtrapolatingLoops() and last > first:
            if (end - start) / (last - first) * len(codes) > 1e6:
                raise PrimError("a spline repeats over more than a million knots")
            turns = np.arange(np.floor((start - first) / (last - first)), (end - first) / (last - first) + 1)
            offsets = np.array(codes) - first
            both_ways = [*offsets, *(last - first - offsets)]  # An oscillating loop also runs backwards.
            codes += (first + turns[:, None] * (last - first) + both_ways).ravel().tolist()
        return sorted({start, end, *(code for code in codes if start <= code <= end)})

    def _spline_values(self, times_ns: NDArray[np.int64], just_before: bool) -> Floats:
        knots = self.times_ns.searchsorted(times_ns).clip(max=len(self.times_ns) - 1)
        is_knot = self.times_ns[knots] == times_ns
        codes = np.where(is_knot, self._codes[knots], self._time_codes.to_codes(times_ns)).tolist()
        return self._read([Usd.TimeCode.PreTime(code) for code in codes] if just_before else codes)

    def _sampled_values(self, times_ns: NDArray[np.int64], just_before: bool) -> Floats:
        following = self.times_ns.searchsorted(times_ns, "left" if just_before else "right")
        earlier, later = np.maximum(following - 1, 0), np.minimum(following, len(self.times_ns) - 1)
        spans = self.times_ns[later] - self.times_ns[earlier]
        shares = np.where(spans > 0, (times_ns - self.times_ns[earlier]) / np.maximum(spans, 1), 0.0)[:, None]
        starts, ends = self._values_from[earlier], self._values_until[later]
        return slerp(starts, ends, shares) if self.kind == "orient" else starts + shares * (ends - starts)

    def _read(self, times: list[Any]) -> Floats:
        """Reads the [times, components] values. An op without a value gets one that does nothing."""
        values = [self._query.Get(time) for time in times]
        if self.kind == "orient":
            quaternions = np.array([(0, 0, 0, 1) if q is None else (*q.imaginary, q.real) for q in values], np.float64)
            quaternions[~quaternions.any(1), 3] = 1
            numbers: Floats = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
        else:
            is_scalar = self.kind[-1] in _AXES and self.kind[-2] not in _AXES
            idle = np.eye(4) if self.kind == "transform" else np.full(() if is_scalar else 3, "scale" in self.kind)
            numbers = np.array([idle if value is None else value for value in values], np.float64)
        if not np.isfinite(numbers).all():
            raise PrimError(f"{self._query.GetAttribute().GetName()} is not finite at some time")
        return numbers.reshape(len(times), -1)


def _op_matrices(kind: str, values: Floats) -> Floats:
    if kind == "transform":
        return values.reshape(-1, 4, 4).transpose(0, 2, 1)
    matrices = _IDENTITY.repeat(len(values), 0)
    verb = kind.rstrip(_AXES)
    axes = [_AXES.index(letter) for letter in kind[len(verb) :] or _AXES]
    if verb == "translate":
        matrices[:, axes, 3] = values
    elif verb == "scale":
        matrices[:, axes, axes] = values
    elif verb == "orient":
        matrices[:, :3, :3] = matrix_from_quaternion(values)
    else:
        for axis in axes:
            angles = np.radians(values[:, axis if len(axes) > 1 else 0, None])
            cosines, sines = np.cos(angles), np.sin(angles)
            first, second = matrices[:, (axis + 1) % 3], matrices[:, (axis + 2) % 3]
            first[:], second[:] = cosines * first - sines * second, sines * first + cosines * second
    return matrices
