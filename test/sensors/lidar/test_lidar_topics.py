"""A lidar's messages, against the layouts that the real drivers publish and against closed forms."""

import json

import numpy as np
import pytest
from pxr import UsdSemantics

from driver_kit import links, points, xyz
from lidars import LIDAR, add_lidar, directions, flash, rows, spinner
from stages import add_box, add_product, add_sensor, add_sheet, new_stage, saved
from wpm_ros import Simulation
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import nanoseconds
from wpm_ros.sensors.base.ros.output import SensorNames
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig
from wpm_ros.sensors.lidar.ros import LidarOutput

XYZ = "x:f4@0 y:f4@4 z:f4@8"
DEFAULT = f"{XYZ} intensity:f4@12 time:f4@16 ring:u2@20 echo:u1@22"
POLAR = "azimuth:f4@16 elevation:f4@20 distance:f4@24"
LAYOUTS = {
    "default": (24, DEFAULT),
    "velodyne": (22, f"{XYZ} intensity:f4@12 ring:u2@16 time:f4@18"),
    "ouster": (48, f"{XYZ} intensity:f4@16 t:u4@20 reflectivity:u2@24 ring:u2@26 ambient:u2@28 range:u4@32"),
    "livox": (26, f"{XYZ} intensity:f4@12 tag:u1@16 line:u1@17 timestamp:f8@18"),
    "hesai": (26, f"{XYZ} intensity:f4@12 ring:u2@16 timestamp:f8@18"),
    "autoware": (32, f"{XYZ} intensity:u1@12 return_type:u1@13 channel:u2@14 {POLAR} time_stamp:u4@28"),
    "labels": (
        48,
        f"{DEFAULT} instance:u4@24 class:u4@28 material:u4@32 normal_x:f4@36 normal_y:f4@40 normal_z:f4@44",
    ),
}
ORIGIN_NS, STAMP_NS = 1_000_000_000_000, 1_000_100_000_000
ELEVATIONS, RINGS = np.array([10, -10, 0]), np.array([2, 0, 1])
COLUMNS = 12
AZIMUTHS = np.linspace(0, 360, COLUMNS)
AIMS = directions(AZIMUTHS[:, None], ELEVATIONS)
"""[column, channel], as are the two below."""
TIMES_NS = np.rint(np.arange(COLUMNS)[:, None] * 1e8 / COLUMNS) + np.array([0, 1000, 2000])
HITS = np.where(AIMS[..., :1] > 0.3, AIMS * 10 / AIMS[..., :1], np.nan)
SEEN = ~np.isnan(HITS[..., 0])
PERCENT = 15 * AIMS[..., 0]
THREE_RINGS = spinner(resolution=360 / COLUMNS, maxReturns=1, farRangeM=30) | rows(0, ELEVATIONS, [0, 1000, 2000])


def wall():
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    return stage


def published(stage, values, **pose):
    """The messages of the second scan, by topic."""
    add_lidar(stage, values, **pose)
    return second_messages(stage)


def second_messages(stage):
    engine = Engine(load(stage))
    output = LidarOutput(engine.sensors[LIDAR].model, SensorNames("lidar", ("lidar",), ("lidar",)), ORIGIN_NS)
    messages = dict([*output.latched_messages(), *output.messages(engine.advance(2 * 10**8)[1].run(output.trace))])
    assert messages.keys() == output.topics().keys()
    return messages


def cloud_of(layout, **values):
    cloud = published(wall(), THREE_RINGS | {"point_layout": layout} | values)["points"]
    return cloud, points(cloud).reshape(cloud.height, cloud.width)


def fields_of(cloud):
    layout = points(cloud).dtype.fields
    return " ".join(f"{name}:{kind.str[1:]}@{offset}" for name, (kind, offset) in layout.items())


def positions(records, prefix=""):
    return np.stack([records[prefix + axis] for axis in "xyz"], -1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_fields_and_header(layout):
    cloud, _ = cloud_of(layout)
    assert (cloud.point_step, fields_of(cloud)) == LAYOUTS[layout]
    assert {field.count for field in cloud.fields} == {1}
    assert len(cloud.data) == cloud.height * cloud.row_step == cloud.height * cloud.width * cloud.point_step
    assert (nanoseconds(cloud.header.stamp), cloud.header.frame_id, cloud.is_bigendian) == (STAMP_NS, "lidar", False)
    assert cloud.is_dense == (layout not in ("velodyne", "ouster", "hesai"))
    padding = np.frombuffer(cloud.data, np.uint8).reshape(-1, cloud.point_step).copy()
    for kind, offset in points(cloud).dtype.fields.values():
        padding[:, offset : offset + kind.itemsize] = 0
    assert not padding.any()


def test_the_default_cloud_is_cartesian_and_in_firing_order():
    _, (records,) = cloud_of("default")
    np.testing.assert_allclose(positions(records), HITS[SEEN], atol=1e-4)
    np.testing.assert_allclose(records["time"], TIMES_NS[SEEN] * 1e-9, atol=1e-8)
    np.testing.assert_allclose(records["intensity"], PERCENT[SEEN] / 100, rtol=1e-4)
    assert records["ring"].tolist() == np.broadcast_to(RINGS, SEEN.shape)[SEEN].tolist()


def test_invalid_points_are_nan_and_keep_their_time():
    cloud, (records,) = cloud_of("default", includeInvalidPoints=True)
    np.testing.assert_allclose(positions(records), HITS.reshape(-1, 3), atol=1e-4)
    np.testing.assert_allclose(records["time"], TIMES_NS.ravel() * 1e-9, atol=1e-8)
    assert not cloud.is_dense


def test_a_snapshot_has_no_time_field():
    cloud, _ = cloud_of("default", instantLidar=True)
    assert fields_of(cloud) == DEFAULT.replace(" time:f4@16", "")


def test_velodyne_has_a_row_for_each_firing():
    _, records = cloud_of("velodyne")
    upward = np.argsort(RINGS)
    np.testing.assert_allclose(positions(records), HITS[:, upward], atol=1e-4)
    np.testing.assert_allclose(records["time"], TIMES_NS[:, upward] * 1e-9, atol=1e-8)
    np.testing.assert_allclose(records["intensity"], (PERCENT * SEEN)[:, upward], rtol=1e-4)
    assert records["ring"].tolist() == [[0, 1, 2]] * COLUMNS


def test_ouster_has_a_row_for_each_ring_from_the_top():
    _, records = cloud_of("ouster")
    records, downward = records.T, np.argsort(-RINGS)
    np.testing.assert_allclose(positions(records), HITS[:, downward], atol=1e-4)
    np.testing.assert_allclose(
        records["range"], np.nan_to_num(np.linalg.norm(HITS, axis=2))[:, downward] * 1e3, atol=0.6
    )
    np.testing.assert_allclose(records["reflectivity"], (PERCENT * SEEN)[:, downward], atol=0.5)
    assert records["t"].tolist() == TIMES_NS[:, downward].tolist()
    assert records["ring"].tolist() == [[0, 1, 2]] * COLUMNS


def test_ouster_is_destaggered():
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), 10)
    values = spinner(maxReturns=1, point_layout="ouster") | rows([3, -3], [-1, 1])
    records = points(published(stage, values)["points"]).reshape(2, 360)
    azimuths = np.degrees(np.arctan2(records["y"], records["x"]))
    assert np.abs((azimuths[0] - azimuths[1] + 180) % 360 - 180).max() < 1.1
    assert np.median(np.abs(azimuths[0] - azimuths[1])) < 0.05


@pytest.mark.parametrize(
    ("layout", "unit_ns", "ring", "rings"), [("hesai", 1e9, "ring", 2 - RINGS), ("livox", 1, "line", RINGS)]
)
def test_hesai_and_livox_carry_absolute_times(layout, unit_ns, ring, rings):
    _, (records,) = cloud_of(layout)
    np.testing.assert_allclose(positions(records), HITS[SEEN], atol=1e-4)
    np.testing.assert_allclose(records["timestamp"] * unit_ns, STAMP_NS + TIMES_NS[SEEN], rtol=0, atol=0.5)
    assert records[ring].tolist() == np.broadcast_to(rings, SEEN.shape)[SEEN].tolist()


def test_autoware_adds_polar_coordinates():
    _, (records,) = cloud_of("autoware", includeInvalidPoints=True)
    polar = directions(np.degrees(records["azimuth"]), np.degrees(records["elevation"])) * records["distance"][:, None]
    np.testing.assert_allclose([positions(records), polar], [HITS[SEEN]] * 2, atol=1e-4)
    np.testing.assert_allclose(records["intensity"], PERCENT[SEEN], atol=0.5)
    assert records["time_stamp"].tolist() == TIMES_NS[SEEN].tolist()


def test_second_returns_in_each_layout():
    def behind_glass(layout):
        stage = wall()
        add_sheet(stage, "/World/Pane", (4, 0, 0), base="clear_glass")
        return {topic: points(cloud) for topic, cloud in published(stage, flash(0, 10, point_layout=layout)).items()}

    default = behind_glass("default")["points"]
    assert (sorted(default["x"]), default["echo"].tolist()) == (pytest.approx([4, 10]), [0, 1])
    assert behind_glass("velodyne")["points"]["x"].tolist() == default["x"].tolist()
    ouster = behind_glass("ouster")
    assert [*ouster["points"]["x"], *ouster["points2"]["x"]] == default["x"].tolist()
    assert behind_glass("livox")["points"]["tag"].tolist() == [0, 0]
    assert behind_glass("autoware")["points"]["return_type"].tolist() == [1, 2]


def test_the_full_layout_has_every_channel():
    _, (records,) = cloud_of("full")
    polar = directions(records["azimuth"], records["elevation"]) * records["range"][:, None]
    np.testing.assert_allclose([positions(records), polar], [HITS[SEEN]] * 2, atol=1e-4)
    assert records["time_offset_ns"].tolist() == TIMES_NS[SEEN].tolist()
    assert records["channel_id"].tolist() == np.broadcast_to([1, 2, 3], SEEN.shape)[SEEN].tolist()
    assert [set(records[name].tolist()) for name in ("flags", "material_id", "firing_pattern_index")] == [
        {64},
        {0},
        {0},
    ]
    assert "range" not in fields_of(cloud_of("full", elementsCoordsType="CARTESIAN")[0])


def test_labels_name_what_was_hit():
    stage = wall()
    crate = add_box(stage, "/World/Kiste_ä", (0, 5, 0), 2, "wood", rotation=(0, 0, 20))
    UsdSemantics.LabelsAPI.Apply(crate, "class").CreateLabelsAttr(['crate "A"'])
    messages = published(stage, flash([-90, 0], point_layout="labels"), rotation=(90, 0, 0))
    tables, records = json.loads(messages["labels"].data), points(messages["points"])
    assert [tables["instance"][str(number)] for number in records["instance"]] == ["/World/Wall", "/World/Kiste_ä"]
    assert (records["class"][0], tables["class"][str(records["class"][1])]) == (0, 'crate "A"')
    assert tables["material"][str(records["material"][1])][0] == "wood"
    np.testing.assert_allclose(positions(records, "normal_"), directions([90, 200], 0), atol=1e-5)


@pytest.mark.parametrize("layout", ["labels", "full"])
def test_a_cloud_and_a_python_frame_have_the_same_labels(layout):
    stage = wall()
    crate = add_box(stage, "/World/Crate", (0, 5, 0), 6, "wood", rotation=(10, 0, 20))
    UsdSemantics.LabelsAPI.Apply(crate, "class").CreateLabelsAttr(["crate"])
    if layout == "full":
        add_product(stage, [LIDAR], "PointCloud", ["InstanceId", "ClassId", "Normal"])
    records = points(published(stage, THREE_RINGS | {"point_layout": layout})["points"])
    frame = Simulation(stage).step(0.2)[1]
    assert (len(set(records["instance"])), len(set(records["class"]))) == (2, 2)
    np.testing.assert_array_equal(frame["InstanceId"], records["instance"])
    np.testing.assert_array_equal(frame["ClassId"], records["class"])
    np.testing.assert_array_equal(frame["Normal"], positions(records, "normal_"))


@pytest.mark.parametrize(("spin", "step_deg"), [("counterclockwise", 10), ("clockwise", -10)])
def test_a_laser_scan_follows_rep_117(spin, step_deg):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", {0: (10, 0, 0), 1: (20, 0, 0)})
    add_sheet(stage, "/World/Smudge", (-0.1, 0, 0), (0.05, 1))
    scan = published(stage, spinner(resolution=360 / 37, farRangeM=30, spin_direction=spin))["scan"]

    beams = np.arange(len(scan.ranges))
    angles = scan.angle_min + beams * scan.angle_increment
    assert (len(beams), scan.angle_increment, scan.angle_max) == pytest.approx((36, np.radians(step_deg), angles[-1]))
    assert (scan.range_min, scan.range_max, scan.scan_time) == pytest.approx((0.3, 30, 0.1))
    times_s = (nanoseconds(scan.header.stamp) - ORIGIN_NS) * 1e-9 + beams * scan.time_increment
    expected = np.where(np.cos(angles) > 0.4, (10 + 10 * times_s) / np.cos(angles), np.inf)
    expected[np.cos(angles) < -0.98] = -np.inf
    np.testing.assert_allclose(scan.ranges, expected, atol=1e-3)
    np.testing.assert_allclose(scan.intensities, np.isfinite(expected) * 0.15 * np.cos(angles), atol=1e-4)


def beams_of(scan):
    """Returns each beam's angle, and its time from the start of the second scan, as the message states them."""
    numbers = np.arange(len(scan.ranges))
    first_s = (nanoseconds(scan.header.stamp) - STAMP_NS) * 1e-9
    return scan.angle_min + numbers * scan.angle_increment, first_s + numbers * scan.time_increment


def assert_times_explain_ranges(scan, count):
    """Checks a scan of `receding_wall`, whose range tells when each beam really fired."""
    angles, times_s = beams_of(scan)
    hit = np.isfinite(scan.ranges)
    assert hit.sum() == count
    np.testing.assert_allclose((np.array(scan.ranges) * np.cos(angles))[hit], 11 + 10 * times_s[hit], atol=1e-3)


def receding_wall():
    stage = new_stage()
    add_sheet(stage, "/World/Wall", {0: (10, 0, 0), 1: (20, 0, 0)})
    return stage


@pytest.mark.parametrize(
    ("window", "first_deg", "last_deg"), [((0, 360), 0, -350), ((-180, 180), 180, -170), ((-60, 60), 60, -60)]
)
def test_a_clockwise_scan_is_stamped_at_its_start_and_runs_clockwise(window, first_deg, last_deg):
    values = spinner(resolution=10, sweep="turn", spin_direction="clockwise", farRangeM=30)
    values |= {"validStartAzimuthDeg": window[0], "validEndAzimuthDeg": window[1]}
    scan = published(receding_wall(), values)["scan"]
    assert nanoseconds(scan.header.stamp) == STAMP_NS
    assert scan.time_increment == pytest.approx(0.1 / 36)
    angles_deg = np.degrees([scan.angle_min, scan.angle_max, scan.angle_increment])
    assert angles_deg == pytest.approx([first_deg, last_deg, -10], abs=1e-4)
    assert_times_explain_ranges(scan, 13)


def test_a_clockwise_scan_can_keep_rising_angles_with_time_running_backward():
    values = spinner(resolution=10, sweep="turn", spin_direction="clockwise", farRangeM=30)
    scan = published(receding_wall(), values | {"scan_order": "counterclockwise"})["scan"]
    assert (scan.angle_increment, scan.time_increment) == pytest.approx((np.radians(10), -0.1 / 36))
    assert_times_explain_ranges(scan, 13)


@pytest.mark.parametrize("direction", ["CW", "CCW"])
def test_a_sweep_that_crosses_its_blind_sector_is_a_whole_turn_with_the_right_times(direction):
    stage = receding_wall()
    values = {f"emitterState.s001.{name}": [0] for name in ("azimuthDeg", "elevationDeg", "fireTimeNs", "channelId")}
    values |= {"rotPatternFiringResDeg": 10, "validStartAzimuthDeg": 300, "validEndAzimuthDeg": 60}
    values |= {"rotationDirection": direction, "azimuthErrorStd": 0, "rangeAccuracyM": 0}
    add_sensor(stage, LIDAR, "OmniLidar", CoreLidarConfig, values)
    scan = second_messages(stage)["scan"]
    assert_times_explain_ranges(scan, 13)
    assert (nanoseconds(scan.header.stamp), np.isnan(scan.ranges).sum()) == (STAMP_NS, 36 - 13)


def test_each_pattern_of_a_planar_lidar_has_its_own_beam_times():
    values = flash([-10, 0, 10], 0, [0, 10**6, 2 * 10**6]) | rows([0, 10], 0, [10**7, 3 * 10**7], pattern="p002")
    assert_times_explain_ranges(published(receding_wall(), values)["scan"], 2)


def test_a_laser_scan_of_one_ring_is_flattened_and_spans_only_its_window():
    values = THREE_RINGS | {"validStartAzimuthDeg": 315, "validEndAzimuthDeg": 45, "rotPatternFiringResDeg": 10}
    assert "scan" not in published(wall(), values)
    scan = published(wall(), values | {"scan_ring": 2})["scan"]
    assert (scan.angle_min, scan.angle_max) == pytest.approx((-np.pi / 4, np.pi / 4))
    np.testing.assert_allclose(scan.ranges, 10 / np.cos(np.linspace(-np.pi / 4, np.pi / 4, 9)), atol=1e-4)


def test_each_tile_has_a_topic_and_each_cloud_a_frame_that_puts_it_in_place(tmp_path):
    stage = new_stage(tmp_path / "tiles.usda")
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    add_lidar(stage, flash(0, 45, maxReturns=1), "/World/Left", position=(0, 1, 0))
    add_lidar(stage, {}, "/World/Right", position=(4, -1, 0))
    add_product(stage, ["/World/Left", "/World/Right"], "PointCloud", path="/Render/Pair")
    with DriverProcess(saved(stage)) as driver:
        driver.wait_for(lambda: len(driver.node.get_node_names()) >= 4, "the sensor's node")
        (node,) = {
            name for name in driver.node.get_node_names() if name not in ("wpm", "weather") and not name.startswith("_")
        }
        topics = [driver.subscribe(f"/{node}/{tile}/points") for tile in ("left", "right")]
        static = driver.subscribe("/tf_static")

        def latest(**changes):
            driver.set(node, changes)
            driver.step(0.1)
            return [
                (clouds[-1].header.frame_id, positions(points(clouds[-1]))[0].round(3).tolist()) for clouds in topics
            ]

        assert latest() == [("left", [10, 0, 10]), ("right", [6, 0, 6])]
        assert latest(outputFrameOfReference="WORLD") == [("world", [10, 1, 10]), ("world", [10, -1, 6])]
        custom = latest(outputFrameOfReference="CUSTOM", customFrameOfReferenceTrafo=[1, 2, 3, 0, 0, 0])
        assert custom == [("left_custom", [11, 2, 13]), ("right_custom", [7, 2, 9])]
        driver.wait_for(lambda: ("right", "right_custom") in links(static))
        assert xyz(links(static)["right", "right_custom"].transform.translation) == pytest.approx([-1, -2, -3])
        assert xyz(links(static)["world", "right"].transform.translation) == pytest.approx([4, -1, 0])
