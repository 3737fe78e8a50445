"""The generic model's messages, on their own and as another process receives them."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2
from wpm_ros.msg import Contributions

import stages
from generic_recipes import BEAM, DEPTH, SENSOR, add_generic, next_frame, room
from wpm_ros import ConfigError, Simulation
from wpm_ros.generic import ContributionArrays
from wpm_ros.sensors.base.ros.output import SensorNames
from wpm_ros.sensors.generic.channels import CHANNELS
from wpm_ros.sensors.generic.ros import GenericOutput


def columns(cloud: PointCloud2):
    kinds = {field.FLOAT32 if field.name != "bounce" else field.UINT32 for field in cloud.fields}
    assert kinds == {field.datatype for field in cloud.fields}
    return np.frombuffer(cloud.data, [(field.name, "u4" if field.name == "bounce" else "f4") for field in cloud.fields])


def publish(stage, device):
    with Simulation(stage, device=device) as simulation:
        frame = next_frame(simulation)
        output = GenericOutput(simulation._engine.sensor(SENSOR).model, SensorNames("n", ("n", "m"), ("n", "m")), 10**9)
        messages = dict(output.messages(frame))
    assert messages.keys() == output.topics().keys()
    return frame, {topic: deserialize_message(serialize_message(sent), type(sent)) for topic, sent in messages.items()}


@pytest.mark.parametrize("dense", [False, True])
def test_a_message_holds_all_of_its_frame(device, dense):
    values = BEAM | {"tx.mappingBloomFactors": [1], "maxBounces": 2, "channels": list(CHANNELS), "dense_layout": dense}
    stage = add_generic(room(), values | {"pattern_poses": dense}, position={0: (1, 2, 3), 1: (1, 2, 4)})
    frame, messages = publish(stage, device)
    message = messages["contributions"]
    sent, received = ContributionArrays.from_frame(frame), ContributionArrays.from_message(message)
    for name in CHANNELS:
        np.testing.assert_array_equal(received[name], sent[name], strict=True)
    np.testing.assert_array_equal(received.paths().amplitudes, sent.paths().amplitudes)
    np.testing.assert_array_equal(received.receivers, sent.receivers)
    for name in ("tx_poses", "rx_poses", "ray_poses"):
        np.testing.assert_array_equal(getattr(received, name), getattr(sent, name)[: None if dense else 0], strict=True)
    assert message.sensor_end_pose.position.z == pytest.approx(3.1)
    assert message.tile_end_poses == [message.sensor_end_pose]
    assert (len(message.power), len(message.slot_indices)) == ((2430, 0) if dense else (1638, 1638))
    assert list(message.rx_grid_shape) == [0, 15, 3, 5, 0, 0] and not message.ray_grid_shape
    assert message.configured and message.rx_flat_index_equals_tx_flat_index and message.num_groups == 15
    assert (message.header.stamp.sec, message.capture_end.nanosec, message.sensor_pose.position.z) == (1, 10**8, 3)
    assert np.bincount(columns(messages["points"])["bounce"]).tolist() == [0, 135, 135]


def test_tiles_give_one_cloud_in_the_world(device):
    stage = add_generic(add_generic(room(), {}, "/World/Second", rotation=(90, 0, 0)), DEPTH)
    stages.add_product(stage, [SENSOR, "/World/Second"], "Contributions")
    _, messages = publish(stage, device)
    points = columns(messages["points"])
    assert messages["points"].header.frame_id == "world" and len(messages["contributions"].tile_poses) == 2
    np.testing.assert_allclose([points["x"][:15], points["y"][15:]], np.repeat([[11], [12]], 15, 1), atol=1e-3)


def test_nothing_valid_and_no_positions(device):
    _, messages = publish(add_generic(room(), DEPTH | {"maxHitDistanceM": 1}), device)
    assert messages["points"].width == 0
    assert ContributionArrays.from_message(messages["contributions"])["Power"].shape == (1, 15, 1, 1, 1)
    _, messages = publish(add_generic(room(), DEPTH | {"channels": ["Power"]}), device)
    assert list(messages) == ["contributions"] and not messages["contributions"].hit_pos_world


def test_a_second_process_configures_the_sensor_and_finds_the_wall(wpm_driver, tmp_path):
    add_generic(room(), {}).Export(str(tmp_path / "room.usda"))
    driver = wpm_driver(tmp_path / "room.usda")
    messages: list[Contributions] = driver.subscribe("/sensor/contributions")
    driver.step(0.1)
    assert not messages[0].configured and ContributionArrays.from_message(messages[0]).valid.size == 0

    driver.set("sensor", {name: np.ravel(value).tolist() if np.ndim(value) else value for name, value in DEPTH.items()})
    with pytest.raises(ConfigError, match="activeTxPatternIndex"):
        driver.set("sensor", {"activeTxPatternIndex": 1})
    clouds = driver.subscribe("/sensor/points")
    driver.step(0.1)
    ranges_m = ContributionArrays.from_message(messages[1])["RoundTripDistanceM"].ravel() / 2
    assert ranges_m.argmin() == 7 and ranges_m.min() == pytest.approx(11, abs=1e-3)
    assert clouds[0].header == messages[1].header and clouds[0].header.frame_id == "sensor"
    np.testing.assert_allclose(columns(clouds[0])["x"], np.full(15, 11), atol=1e-3)
