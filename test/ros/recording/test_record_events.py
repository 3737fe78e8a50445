"""A rig's events in a recording."""

import pytest

from driver_kit import add_fan, points
from stages import saved, wall_stage
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.ros.frames.frame_tree import FrameTree
from wpm_ros.ros.recording.recorder import Recorder

EVENTS = """
events:
  - {at: 0.03, spawn: crate, source: box, xyz: [5, 0, 0], label: crate}
  - {at: 0.1, move: /World/Lidar, points: [[1, 0, 0]], speed: 10}
  - {at: 0.2, update: /World/Lidar, values: {farRangeM: 5}}
"""


def test_a_recording_plays_the_events_in_its_clouds_labels_and_tf(tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    add_fan(stage, "/World/Lidar", point_layout="labels")
    (tmp_path / "rig.yaml").write_text(EVENTS)
    engine = Engine(load(saved(stage), tmp_path / "rig.yaml"), device="cpu")
    records = [
        each for batch in Recorder(engine, FrameTree(engine), 0, strict=True).batches(3 * 10**8) for each in batch
    ]

    def on(wanted):
        return [message for _, topic, message in records if topic == wanted]

    first, _, last = (points(cloud)["x"] for cloud in on("/lidar/points"))
    assert first == pytest.approx([10, 10, 4.5, 10, 10], abs=0.01) and last == pytest.approx([3.5], abs=0.01)
    assert ["/Spawned/crate" in message.data for message in on("/lidar/labels")] == [False, True]
    assert on("/tf")[-1].transforms[0].transform.translation.x == pytest.approx(1)
