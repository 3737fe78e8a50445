"""What a sensor delivers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Frame:
    """One capture of one sensor. `frame[name]` is a channel, which stays valid after later steps."""

    sensor: str
    """The sensor's prim path; tile zero's if it is tiled."""
    index: int
    """The capture's number in the sensor's schedule."""
    start_ns: int
    end_ns: int
    params: Mapping[str, Any] = field(repr=False)
    _arrays: Mapping[str, NDArray[Any]] = field(repr=False)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self._arrays)

    def __contains__(self, channel: object) -> bool:
        return channel in self._arrays

    def __getitem__(self, channel: str) -> NDArray[Any]:
        if channel not in self._arrays:
            raise KeyError(f"{self.sensor} has no channel {channel!r}; it has {', '.join(self._arrays)}")
        return self._arrays[channel]
