"""An ultrasonic array in ROS: its envelopes, and a Range and a TF frame for each mount."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from geometry_msgs.msg import Pose
from sensor_msgs.msg import Range

from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.msg import SignalWays
from wpm_ros.sensors.acoustic.arrays import SignalWayArrays
from wpm_ros.sensors.acoustic.model import AcousticModel
from wpm_ros.sensors.base.ros.messages import fill, pose_from_matrix
from wpm_ros.sensors.base.ros.output import Messages, Output, StaticFrame, Topic

_METADATA = {
    "flags": "Flags",
    "transmitter_ids": "TransmitterIds",
    "receiver_ids": "ReceiverIds",
    "channel_ids": "ChannelIds",
    "time_offsets_ns": "TimeOffsetNs",
}


class AcousticOutput(Output[AcousticModel]):
    """The topics and TF frames of an ultrasonic sensor."""

    def topics(self) -> Mapping[str, Topic]:
        ranges = {f"{mount}/range": Topic(Range) for mount in self.model.topology.mount_names}
        return {"signal_ways": Topic(SignalWays), **ranges}

    def static_frames(self) -> Iterable[StaticFrame]:
        topology = self.model.topology
        for mount, transform in zip(topology.mount_names, topology.mounts, strict=True):
            yield StaticFrame(self.names.frames[0], self._mount_frame(mount), transform)

    def messages(self, frame: Frame) -> Messages:
        yield "signal_ways", self._signal_ways(frame)
        yield from self._ranges(frame)

    @cached_property
    def _mount_poses(self) -> list[Pose]:
        return [pose_from_matrix(transform) for transform in self.model.topology.mounts]

    def _mount_frame(self, mount: str) -> str:
        return f"{self.names.frames[0]}_{mount}"

    def _signal_ways(self, frame: Frame) -> SignalWays:
        params = frame.params
        times_ns = np.subtract([frame.start_ns, frame.end_ns], params.get("stampOffsetNs", 0))
        start_pose, end_pose = map(pose_from_matrix, self.model.poses(times_ns)[0])
        message = SignalWays(
            header=self.header(frame.start_ns),
            capture_index=params["frameId"],
            capture_end=self.stamp(frame.end_ns),
            sensor_pose=start_pose,
            sensor_end_pose=end_pose,
            mount_names=list(params["mount_names"]),
            mount_poses=self._mount_poses,
            interference=self.model.config.enableInterference,
            cycle_index=params["cycleIndex"],
            num_mounts=params["num_mounts"],
            num_channels=self.model.topology.channel_count,
            num_signal_ways=params["numSignalWays"],
            num_samples_per_signal_way=params["numSamplesPerSignalWay"],
            num_elements=params["numElements"],
            center_frequency_hz=params["centerFrequencyHz"],
            sample_duration_us=params["sampleDurationUs"],
            speed_of_sound_mps=params["speed_of_sound_mps"],
            range_step_m=params["range_step_m"],
        )
        fill(message.amplitudes, frame["Amplitudes"])
        fill(message.direct_ways, params["direct_ways"])
        for field, channel in _METADATA.items():
            fill(getattr(message, field), frame[channel][: params["numSignalWays"]])
        return message

    def _ranges(self, frame: Frame) -> Messages:
        config, topology = self.model.config, self.model.topology
        ways = SignalWayArrays.from_frame(frame)
        detected = self.model.detector.detect(ways).ravel()
        max_range = float(ways.ranges_m[-1] + ways.range_step_m)
        min_range = min(config.blanking_m, float(ways.ranges_m[-1]))
        readings = []
        for way, event in topology.direct_ways(frame.params["cycleIndex"]).items():
            found = float(detected[way])
            # Nav2 drops a reading outside the limits, and so would neither clear nor mark its costmap.
            within_limits = min(max(found, min_range), max_range)
            back_ns = event.time_ns + 2 * within_limits / frame.params["speed_of_sound_mps"] * NS_PER_S
            # Past the capture's end, the stamp would be ahead of the clock and of TF.
            stamp_ns = frame.start_ns + int(np.clip(round(back_ns), 0, frame.end_ns - frame.start_ns))
            reported = within_limits if config.no_echo == "max_range" else found
            readings.append((stamp_ns, topology.mount_names[event.transmitter], reported))
        for stamp_ns, mount, reported in sorted(readings):
            message = Range(
                header=self.header(stamp_ns, self._mount_frame(mount)),
                radiation_type=Range.ULTRASOUND,
                field_of_view=self.model.field_of_view_rad,
                min_range=min_range,
                max_range=max_range,
                range=reported,
                # This is the variance that rounding to a sample adds.
                variance=ways.range_step_m**2 / 12,
            )
            yield f"{mount}/range", message
