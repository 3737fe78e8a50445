"""Converts time codes to nanoseconds, and reads visibility over time."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pxr import Usd

from wpm_ros.core.errors import SceneError
from wpm_ros.scene.data import Visibility
from wpm_ros.usd.stage.report import PrimError

LOOP_KEY = "wpm:loop"

ALWAYS = Visibility(True, np.empty(0, np.int64))
NEVER = Visibility(False, np.empty(0, np.int64))

_LATEST_NS = 2.0**62


class TimeCodes:
    """This class converts between a stage's time codes and the simulation's nanoseconds."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.codes_per_second: float = stage.GetTimeCodesPerSecond()
        if not 0 < self.codes_per_second < np.inf:
            raise SceneError(f"timeCodesPerSecond is {self.codes_per_second}; it must be positive")
        self.end_code: float = stage.GetEndTimeCode()
        self.is_held: bool = stage.GetInterpolationType() == Usd.InterpolationTypeHeld

    def to_ns(self, codes: ArrayLike) -> NDArray[np.int64]:
        """Converts time codes to nanoseconds. Raises PrimError for a time that does not fit in them."""
        # Extended precision keeps the nanoseconds of epoch-sized times.
        times_ns = np.rint(np.asarray(codes, np.longdouble) * 10**9 / self.codes_per_second)
        if not (np.abs(times_ns) < _LATEST_NS).all():
            raise PrimError("a time sample is not within 146 years of time zero")
        return np.asarray(times_ns, np.int64)

    def to_codes(self, times_ns: NDArray[np.int64]) -> NDArray[np.float64]:
        """Converts nanoseconds to time codes."""
        return np.asarray(times_ns * (self.codes_per_second / 1e9), np.float64)

    def with_left_limits(self, codes: list[float]) -> list[float]:
        """Adds a time just before each code but the first, so that straight lines can follow a jump."""
        lead = 2e-6 * max(self.codes_per_second, 1)  # USD takes times within 1e-6 codes to be one.
        return sorted({*codes, *(code - lead for code in codes[1:])})

    def may_jump(self, attributes: Iterable[Usd.Attribute]) -> bool:
        """Says whether any of the attributes may change in steps, as held values and value clips do."""
        sources = (attribute.GetResolveInfo(0.0).GetSource() for attribute in attributes if attribute)
        return self.is_held or Usd.ResolveInfoSourceValueClips in sources


def sample_codes(attributes: Iterable[Usd.Attribute]) -> list[float]:
    """Returns the time codes at which any of the attributes has a sample, leaving out those that cannot change."""
    varying = [attribute for attribute in attributes if attribute and attribute.ValueMightBeTimeVarying()]
    return list(Usd.Attribute.GetUnionedTimeSamples(varying)) if varying else []


def visibility_from(times_ns: NDArray[np.int64], states: ArrayLike) -> Visibility:
    """Builds a visibility from states. Each holds from its time on, and the first also holds before its time."""
    shown = np.asarray(states, bool)
    changes_ns = times_ns[1:][shown[1:] != shown[:-1]]
    flips_ns, counts = np.unique(changes_ns, return_counts=True)
    flips_ns = flips_ns[counts % 2 == 1]  # Two changes within one nanosecond cancel.
    if len(flips_ns):
        return Visibility(bool(shown[0]), flips_ns)
    return ALWAYS if shown[0] else NEVER


def both_visible(first: Visibility, second: Visibility) -> Visibility:
    """Returns the visibility of something that shows only while both of these do."""
    if first is ALWAYS or second is NEVER:
        return second
    if second is ALWAYS or first is NEVER:
        return first
    times_ns = np.concatenate([[np.iinfo(np.int64).min], np.union1d(first.flips_ns, second.flips_ns)])
    return visibility_from(times_ns, _is_shown(first, times_ns) & _is_shown(second, times_ns))


def _is_shown(visibility: Visibility, times_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
    flips = visibility.flips_ns.searchsorted(times_ns, "right")
    return np.asarray((flips % 2 == 0) == visibility.initially)


def read_visibility(attribute: Usd.Attribute, time_codes: TimeCodes) -> Visibility:
    """Reads a prim's own `visibility` attribute over time."""
    codes = sample_codes([attribute])
    if not codes:
        return NEVER if attribute.Get(0.0) == "invisible" else ALWAYS
    return visibility_from(time_codes.to_ns(codes), [attribute.Get(code) != "invisible" for code in codes])
