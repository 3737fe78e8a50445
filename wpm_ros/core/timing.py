"""When captures happen. Rates are fractions and times integer nanoseconds, so nothing drifts."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

from wpm_ros.core.errors import ConfigError

NS_PER_S = 10**9
MAX_RATE_HZ = 100_000
MAX_TIME_NS = 2**62


@lru_cache(64, typed=True)
def _simple_fraction(number: float) -> Fraction:
    simple = Fraction(float(number)).limit_denominator(10**6)
    return simple if float(simple) == number else Fraction(str(float(number)))


def exact(number: float | Fraction) -> Fraction:
    """The simple fraction that a float stands for, such as 1/30, or else the decimal that it prints as."""
    if isinstance(number, int | Fraction):
        return Fraction(number)
    return _simple_fraction(number) if isinstance(number, float) else _simple_fraction.__wrapped__(number)


def to_ns(seconds: float | Fraction) -> int:
    return round(exact(seconds) * NS_PER_S)


@dataclass(frozen=True)
class Timing:
    """Capture k starts at `start` + k / `rate`, and lasts until the next one starts."""

    rate: Fraction
    """Hz."""
    start: Fraction = Fraction(0)
    """Seconds."""
    limit: int = -1
    """Only captures numbered below this are made; -1 is no limit."""
    instant: bool = False
    """The capture has no length: it happens when its period ends."""
    partial: bool = False
    """Each step delivers the slice of the capture that lies within it."""
    lookahead_ns: int = 0
    """How far past its end the motion has to be known. That delays delivery if poses come from outside."""

    def __post_init__(self) -> None:
        if not Fraction(1, 86_400) <= self.rate <= MAX_RATE_HZ:
            raise ConfigError(f"the rate should be from one a day to {MAX_RATE_HZ} Hz, not {float(self.rate):g} Hz")
        if abs(self.start) * NS_PER_S > MAX_TIME_NS:
            raise ConfigError(f"startTime: should be within {MAX_TIME_NS / NS_PER_S:.2g} s of zero")

    def start_ns(self, index: int) -> int:
        start, period, denominator = self._integers
        return (start + index * period) // denominator

    def index_at(self, time_ns: int) -> int:
        """The last capture to start at or before `time_ns`; negative before the first."""
        start, period, denominator = self._integers
        return ((time_ns + 1) * denominator - 1 - start) // period

    @cached_property
    def _integers(self) -> tuple[int, int, int]:
        """Start and period in nanoseconds over one denominator, with the half that makes flooring round."""
        start, period = self.start * NS_PER_S + Fraction(1, 2), NS_PER_S / self.rate
        denominator = math.lcm(start.denominator, period.denominator)
        return int(start * denominator), int(period * denominator), denominator
