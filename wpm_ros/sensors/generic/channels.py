"""The channels of the `Contributions` output, and which of them a request selects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.suggest import suggest


@dataclass(frozen=True)
class Channel:
    """The storage of one output channel."""

    field: str
    """Its name in the message and in the kernel."""
    dtype: type[np.generic]
    shape: tuple[int, ...] = ()
    """The shape of one slot's value."""
    is_default: bool = True

    def zeros(self, slots: int) -> NDArray[Any]:
        """Returns an array of this channel with `slots` invalid slots."""
        return np.zeros((slots, *self.shape), self.dtype)


CHANNELS = {
    "HitPosWorld": Channel("hit_pos_world", np.float32, (3,)),
    "HitPosSensorM": Channel("hit_pos_sensor_m", np.float32, (3,)),
    "RxRelativePosM": Channel("rx_relative_pos_m", np.float32, (3,)),
    "RoundTripDistanceM": Channel("round_trip_distance_m", np.float32),
    "RoundTripVelocityMps": Channel("round_trip_velocity_mps", np.float32),
    "NumBounces": Channel("num_bounces", np.uint32),
    "MaterialId": Channel("material_id", np.uint32),
    "CosAngle": Channel("cos_angle", np.float32),
    "AccumBeamRangeDivergenceM": Channel("accum_beam_range_divergence_m", np.float32),
    "DeltaTimeNs": Channel("delta_time_ns", np.uint64),
    "Power": Channel("power", np.float32),
    "Valid": Channel("valid", np.uint32),
    "HitVerticesM": Channel("hit_vertices_m", np.float32, (3, 3), is_default=False),
    "GeometryAreaM2": Channel("geometry_area_m2", np.float32, is_default=False),
    "InstanceId": Channel("instance_id", np.uint32, is_default=False),
}

AXES = ("numTiles", "numTx", "raysPerTx", "maxBounces", "groupSize")
"""The params that give the axes of the slots, slowest first."""
PATTERN_POSES = ("tx_poses", "rx_poses", "ray_poses")
"""The params, and the fields of the message, that hold the active patterns' elements."""

_DEFAULTS = {name for name, channel in CHANNELS.items() if channel.is_default}
_GEOMETRY = {"HitVerticesM", "GeometryAreaM2"}


def select_channels(requests: Sequence[Iterable[str]]) -> tuple[str, ...]:
    """Returns the union of the known channels of several requests. An empty request, or none, means the defaults."""
    wanted = {"Valid"}.union(*(request or _DEFAULTS for request in requests or [()]))
    if wanted & _GEOMETRY:
        wanted |= _GEOMETRY
    return tuple(name for name in CHANNELS if name in wanted)


def unknown_channel(name: str) -> str:
    """Words the complaint about a channel that does not exist."""
    return f"there is no channel {name!r}{suggest(name, CHANNELS)}"
