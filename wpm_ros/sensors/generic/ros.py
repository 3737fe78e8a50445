"""The generic wave model in ROS: its contributions, and their hits as a cloud."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic.alias_generators import to_snake
from sensor_msgs.msg import PointCloud2

from wpm_ros.core.frame import Frame
from wpm_ros.msg import Contributions
from wpm_ros.sensors.base.ros.messages import fill, header, point_cloud, pose_from_matrix, time_message
from wpm_ros.sensors.base.ros.output import Messages, Output, SensorNames, Topic
from wpm_ros.sensors.generic.channels import CHANNELS, PATTERN_POSES
from wpm_ros.sensors.generic.model import GenericModel
from wpm_ros.sensors.generic.params import COUNTS, HINTS, SELECTORS

_POINT = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "time", "velocity", "bounce"],
        "formats": ["f4", "f4", "f4", "f4", "f4", "f4", "u4"],
    }
)
_POINT_SOURCES = {"intensity": ("Power", 1.0), "time": ("DeltaTimeNs", 1e-9), "velocity": ("RoundTripVelocityMps", 0.5)}


class GenericOutput(Output[GenericModel]):
    """The topics of a generic sensor."""

    unconfigured_topics: ClassVar[Mapping[str, Topic]] = {"contributions": Topic(Contributions)}

    def topics(self) -> Mapping[str, Topic]:
        return dict(self.unconfigured_topics) | ({"points": Topic(PointCloud2)} if self._positions() else {})

    def messages(self, frame: Frame) -> Messages:
        slots = np.flatnonzero(frame["Valid"])
        yield "contributions", self._contributions(frame, slots)
        if positions := self._positions():
            frame_id = self.names.world if positions == "HitPosWorld" else None
            points = _points(frame, slots, positions)
            yield "points", point_cloud(self.header(frame.start_ns, frame_id), points, is_dense=True)

    @classmethod
    def unconfigured_messages(cls, frame: Frame, names: SensorNames, origin_ns: int) -> Messages:
        yield "contributions", _empty_message(frame, names, origin_ns)

    def _positions(self) -> str | None:
        """Names the channel that the cloud is made of. Tiles have no frame in common but the world."""
        choices = ("HitPosWorld",) if len(self.model.nodes) > 1 else ("HitPosSensorM", "HitPosWorld")
        return next((name for name in choices if name in self.model.channels), None)

    def _contributions(self, frame: Frame, slots: NDArray[np.intp]) -> Contributions:
        message, params, config = _empty_message(frame, self.names, self.origin_ns), frame.params, self.model.config
        message.configured, message.dense = True, config.dense_layout
        starts, ends = ([pose_from_matrix(pose) for pose in params["tile_poses"][:, side]] for side in (0, 1))
        message.tile_poses, message.tile_end_poses = starts, ends
        message.sensor_pose, message.sensor_end_pose = starts[0], ends[0]
        is_sound = config.waveType == "mechanical"
        message.wave_type = Contributions.MECHANICAL if is_sound else Contributions.ELECTROMAGNETIC
        for name in (*COUNTS, *SELECTORS, "active_ray_pattern_index", "wavelength_m", "wave_speed_mps"):
            setattr(message, to_snake(name), params[name])
        for name in HINTS:
            setattr(message, to_snake(name), bool(params[name]))
        for name, value in params.items():
            if name.startswith("gridShape:"):
                fill(getattr(message, f"{name.split(':')[1]}_grid_shape"), value)
        fill(message.receivers, params["receivers"])
        fill(message.ray_weights, params["ray_weights"])
        for name in PATTERN_POSES if config.pattern_poses else ():
            fill(getattr(message, name), params[name])

        if not message.dense:
            fill(message.slot_indices, slots)
        for name in frame.channels:
            fill(getattr(message, CHANNELS[name].field), frame[name] if message.dense else frame[name].take(slots, 0))
        return message


def _empty_message(frame: Frame, names: SensorNames, origin_ns: int) -> Contributions:
    return Contributions(
        header=header(frame.start_ns + origin_ns, names.frames[0]),
        capture_index=frame.index,
        capture_end=time_message(frame.end_ns + origin_ns),
        channels=list(frame.channels),
    )


def _points(frame: Frame, slots: NDArray[np.intp], positions: str) -> NDArray[Any]:
    """Builds a point for each hit from its first valid slot. A field whose channel is missing is zero."""
    hits = slots // frame.params["groupSize"]
    firsts = np.flatnonzero(np.diff(hits, prepend=-1))
    points, chosen = np.zeros(len(firsts), _POINT), slots[firsts]
    points["x"], points["y"], points["z"] = frame[positions].take(chosen, 0).T
    points["bounce"] = hits[firsts] % frame.params["maxBounces"] + 1
    for name, (channel, scale) in _POINT_SOURCES.items():
        if channel in frame:
            points[name] = frame[channel][chosen] * scale
    return points
