"""The demo's frames and its bag are those on record: within rounding everywhere, and exactly on known machines."""

import json

import numpy as np
import pytest
from released_outputs import RECORD, demo_bag, demo_frames, differences, digest, machine, summarise

RECORDED = json.loads(RECORD.read_bytes())
TOPICS = [name for name in RECORDED if name.startswith("/")]
SENSORS = [name for name in RECORDED if name not in TOPICS]


@pytest.fixture(scope="module")
def frames():
    return demo_frames()


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    pytest.importorskip("rclpy", reason="recording needs ROS 2")
    return demo_bag(tmp_path_factory.mktemp("bag"))


def assert_as_recorded(name, sources):
    assert name in sources
    recorded = RECORDED[name]
    found = differences(recorded["fields"], sources[name])
    assert not found, "\n".join([*found, "If this is meant, see test/released/README.md."])
    if machine() in recorded["hashes"]:
        assert digest(sources[name], recorded["fields"]) == recorded["hashes"][machine()], "the bytes have changed"


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_demo_sensor_gives_the_recorded_frames(frames, sensor):
    assert_as_recorded(sensor, frames)


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_of_the_demo_bag_has_the_recorded_messages(bag, topic):
    assert_as_recorded(topic, bag)


@pytest.mark.parametrize(
    ("change", "is_noticed"),
    [
        pytest.param(lambda ranges: np.nextafter(ranges, np.float32(100)), False, id="the last bit"),
        pytest.param(lambda ranges: ranges + np.float32(0.001), True, id="a millimetre"),
        pytest.param(lambda ranges: ranges[::-1], True, id="another order"),
        pytest.param(lambda ranges: ranges[:-1], True, id="a lost point"),
        pytest.param(lambda ranges: np.r_[ranges[:-1], np.float32("nan")], True, id="a point that is not sampled"),
        pytest.param(lambda ranges: ranges.astype(np.float64), True, id="another type"),
    ],
)
def test_a_machine_with_no_hashes_notices_all_but_rounding(change, is_noticed):
    ranges = np.linspace(1, 30, 1000, dtype=np.float32)
    recorded = json.loads(json.dumps({"range": summarise([ranges])}))
    assert bool(differences(recorded, {"range": [change(ranges)]})) == is_noticed
