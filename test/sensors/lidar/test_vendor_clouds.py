"""The presets' clouds, against the habits of the real devices and their drivers."""

import numpy as np
import pytest

from driver_kit import points
from lidars import LIDAR
from preset_lidars import add_preset
from stages import add_box, add_ground, add_sheet, new_stage
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.base.ros.messages import nanoseconds
from wpm_ros.sensors.base.ros.output import SensorNames
from wpm_ros.sensors.lidar.ros import LidarOutput


def room():
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), 14, "concrete")
    return stage


def first_cloud(stage, name, height_m=0.0, **values):
    """Returns the message, its records, and the frames that the lidar adds to TF."""
    add_preset(stage, name, height_m, **values)
    engine = Engine(load(stage))
    output = LidarOutput(engine.sensors[LIDAR].model, SensorNames("lidar", ("lidar",), ("lidar",)))
    cloud = dict(output.messages(engine.advance(10**8)[0].run(output.trace)))["points"]
    return cloud, points(cloud), list(output.static_frames())


def positions(records):
    return np.stack([records[axis] for axis in "xyz"], -1)


@pytest.mark.parametrize(("name", "layout"), [("velodyne_vlp16", "velodyne"), ("hesai_xt32", "hesai")])
def test_intensities_are_whole_numbers(name, layout):
    _, records, _ = first_cloud(room(), name, point_layout=layout)
    assert (records["intensity"] % 1 == 0).all() and len(np.unique(records["intensity"])) > 5


def test_hesais_ring_0_is_the_top_beam_and_its_scan_starts_along_y():
    _, records, _ = first_cloud(room(), "hesai_xt32", point_layout="hesai", ideal=True)
    assert records["ring"][:32].tolist() == list(range(32))
    np.testing.assert_allclose(positions(records)[0], (0, 7, 7 * np.tan(np.radians(15))), atol=1e-3)


def test_ousters_counts_and_ambient_are_those_of_the_recordings():
    stage = new_stage()
    add_ground(stage, "asphalt")
    add_sheet(stage, "/World/Wall", (14.3, 0, 2), (3, 2), "concrete")
    add_sheet(stage, "/World/Near", (-0.8, 0, 2), (1, 1), "paper")
    _, records, _ = first_cloud(stage, "ouster_os1_64", 2, point_layout="ouster")
    on_wall = records[(abs(records["x"] - 14.3) < 0.1) & (records["z"] > -1)]
    assert np.median(on_wall["intensity"] / on_wall["reflectivity"]) == pytest.approx(13.9, rel=0.1)
    assert (records["intensity"] % 1 == 0).all() and 5000 < records["intensity"].max() < 30_000
    assert 576 < np.median(records["ambient"]) < 3505
    assert np.median(records["ambient"][records["range"] == 0]) > 576


def test_ousters_range_counts_from_the_axis_and_os_lidar_is_turned_and_raised():
    values = {"point_layout": "ouster", "ideal": True}
    _, in_sensor, _ = first_cloud(room(), "ouster_os1_64", **values)
    cloud, in_lidar, (frame,) = first_cloud(room(), "ouster_os1_64", cloud_frame="os_lidar", **values)
    assert cloud.header.frame_id == "lidar_lidar"
    np.testing.assert_allclose(positions(in_lidar), positions(in_sensor) * (-1, -1, 1) - (0, 0, 0.038195), atol=1e-5)
    to_sensor = frame.transform
    np.testing.assert_allclose(
        positions(in_lidar) @ to_sensor[:3, :3].T + to_sensor[:3, 3], positions(in_sensor), atol=1e-5
    )
    np.testing.assert_allclose(in_lidar["range"], 1000 * np.linalg.norm(positions(in_lidar), axis=1), atol=2)


def test_a_cloud_stamped_at_its_end_keeps_each_points_time():
    start, forward, _ = first_cloud(room(), "velodyne_vlp16", point_layout="velodyne")
    end, backward, _ = first_cloud(room(), "velodyne_vlp16", point_layout="velodyne", cloud_stamp="end")
    delay_s = (nanoseconds(end.header.stamp) - nanoseconds(start.header.stamp)) / 1e9
    assert delay_s == pytest.approx(0.1 * 1799 / 1800 + 34.56e-6, abs=1e-8)
    np.testing.assert_allclose(backward["time"] + delay_s, forward["time"], atol=1e-7)
    assert backward["time"].max() == pytest.approx(0, abs=1e-8)
