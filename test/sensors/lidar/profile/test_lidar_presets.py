"""The lidar presets, against the figures that their makers and drivers publish."""

from typing import NamedTuple

import numpy as np
import pytest

import stages
from wpm_ros import Simulation
from wpm_ros.core.resources import resource_path
from wpm_ros.engine.loading import load as load_scene
from wpm_ros.sensors.discovery import find_sensors
from wpm_ros.sensors.lidar.profile.config import LidarConfig


class Rating(NamedTuple):
    rings: int
    points_per_second: int
    elevations_deg: tuple[float, float]
    range_m: float


RATINGS = {
    "velodyne_vlp16": Rating(16, round(16 / 55.296e-6), (-15, 15), 100),
    "velodyne_hdl32e": Rating(32, round(32 / 46.08e-6), (-30.67, 10.67), 100),
    "ouster_os1_64": Rating(64, 655_360, (-21.36, 21.11), 170),
    "ouster_os1_128": Rating(128, 1_310_720, (-21.66, 21.11), 170),
    "hesai_xt32": Rating(32, 640_000, (-16, 15), 120),
    "livox_mid360": Rating(4, 200_000, (-7, 52), 70),
    "sick_microscan3": Rating(1, 2751 * 20, (0, 0), 64),
    "velodyne_vlp32c": Rating(32, round(32 / 55.296e-6), (-25, 15), 200),
    "ouster_os0_128": Rating(128, 1_310_720, (-45.96, 44.98), 75),
    "ouster_os2_128": Rating(128, 1_310_720, (-11.08, 10.77), 240),
    "rplidar_a2": Rating(1, 8000, (0, 0), 12),
    "hokuyo_ust10lx": Rating(1, 1081 * 40, (0, 0), 30),
    "robotis_lds02": Rating(1, 360 * 5, (0, 0), 8),
}


def compiled(name):
    path = resource_path("presets", f"{name}.usda")
    problems = []
    [(_, definition)] = find_sensors(load_scene(path).scene, problems)
    values = definition.values
    assert [problem for problem in problems if "looks straight down" not in problem.message] == []
    return LidarConfig.from_flat(values).compile()


@pytest.mark.parametrize("name", RATINGS)
def test_the_schedule_has_the_published_figures(name):
    rating, (config, table) = RATINGS[name], compiled(name)
    scan = table.scans[0]
    assert len(np.unique(table.rings)) == rating.rings
    assert scan.stop * config.timing().rate == pytest.approx(rating.points_per_second, rel=0.005)
    elevations = np.degrees(table.elevations_rad)
    assert (elevations.min(), elevations.max()) == pytest.approx(rating.elevations_deg, abs=0.01)
    assert (np.diff(table.times_ns[scan]) >= 0).all() and table.times_ns.max() < 1e9 / config.timing().rate
    lowest = np.degrees([table.azimuths_rad[scan], table.elevations_rad[scan]]).T[table.rings[scan] == 0].round(4) % 360
    assert len(np.unique(lowest, axis=0)) == len(lowest)


def test_the_livox_style_pattern_fills_in_over_time():
    _, table = compiled("livox_mid360")
    cells = np.floor(np.degrees([table.azimuths_rad % (2 * np.pi), table.elevations_rad])).astype(int)
    cell_ids = cells[0] * 100 + cells[1]
    # The fan reaches the rated limits only where it is upright, so whole turns are covered from -4 to 48 degrees.
    cell_ids = np.where((cells[1] >= -4) & (cells[1] < 48), cell_ids, cell_ids[0])
    covered = [len(np.unique(cell_ids[: table.scans[count - 1].stop])) / (360 * 52) for count in (1, 5, 20)]
    assert covered[0] < 0.7 < covered[1] < covered[2] and covered[2] > 0.98


def test_the_mid360_circles_fast_and_nods_slowly():
    _, table = compiled("livox_mid360")
    scan = table.scans[0]
    azimuths, elevations = np.degrees([table.azimuths_rad[scan], table.elevations_rad[scan]]).reshape(2, -1, 4)
    turns = np.unwrap(azimuths[:, 0], period=360) / 360
    assert (turns[-1] - turns[0]) / 0.1 == pytest.approx(-182.6, abs=0.2)
    assert np.count_nonzero(np.diff(np.sign(np.diff(elevations.mean(1)[::50])))) == 2
    # The four lines stand upright when they look sideways, and lie level when they look ahead.
    lengths = np.ptp(elevations, axis=1)
    sideways = np.abs(np.sin(np.radians(azimuths[:, 1])))
    assert (lengths[sideways > 0.999].min(), lengths.max()) == pytest.approx((6, 8.3), abs=0.1)
    assert lengths[sideways < 0.02].max() < 0.4


@pytest.mark.parametrize(
    ("name", "heading_deg"), [("velodyne_vlp16", 0), ("hesai_xt32", 90), ("ouster_os1_128", 175.8)]
)
def test_a_scan_starts_where_the_devices_does(name, heading_deg):
    _, table = compiled(name)
    assert (np.degrees(table.azimuths_rad[0]) - heading_deg + 180) % 360 == pytest.approx(180, abs=0.01)


def test_the_vlp16s_head_turns_in_a_sequence_and_its_beams_start_at_their_own_heights():
    _, table = compiled("velodyne_vlp16")
    assert np.degrees(table.azimuths_rad[15] - table.azimuths_rad[0]) == pytest.approx(-3600 * 34.56e-6)
    # These are the offsets of the first two lasers in the driver's calibration.
    np.testing.assert_allclose(table.origins_m[:2], [(0, 0, 0.0112), (0, 0, -0.0007)], atol=5e-5)


def test_the_os1s_beams_are_unevenly_spaced_and_start_off_the_axis():
    _, table = compiled("ouster_os1_128")
    spacings = -np.diff(np.degrees(table.elevations_rad[:128]))
    assert (spacings.min(), spacings.max()) == pytest.approx((0.3, 0.35), abs=0.01)
    np.testing.assert_allclose(table.origins_m[[0, 256 * 128]], [(-0.0167, 0, 0.0382), (0, 0.0167, 0.0382)], atol=5e-5)


def points_of(name, build, device):
    stage = stages.new_stage()
    build(stage)
    lidar = stage.DefinePrim("/World/Lidar")
    lidar.GetReferences().AddReference(str(resource_path("presets", f"{name}.usda")))
    values = {"elementsCoordsType": "CARTESIAN", "ideal": True}
    stages.author(stages.place(lidar, (0, 0, 1), stages.FACING_X), LidarConfig, values)
    with Simulation(stage, device=device) as sim:
        return sim.step(1 / compiled(name)[0].timing().rate)[0]["Coordinates"]


def rays_toward(name, half_width_deg):
    _, table = compiled(name)
    scan = table.scans[0]
    forward = np.cos(table.azimuths_rad[scan]) * np.cos(table.elevations_rad[scan])
    return np.count_nonzero(forward > np.cos(np.radians(half_width_deg)))


def test_the_lds02_sees_a_wall_in_whole_degrees_up_to_its_range():
    points = points_of("robotis_lds02", lambda stage: stages.add_sheet(stage, "/World/Wall", (7.9, 0, 0)), "cpu")
    # The wall is within 8 m for 9.07 degrees each way.
    np.testing.assert_allclose(np.sort(points[:, 1]), 7.9 * np.tan(np.radians(np.arange(-9, 10))), atol=1e-3)


@pytest.mark.parametrize("name", [name for name in RATINGS if name != "robotis_lds02"])
def test_a_plain_wall_is_seen_at_the_rated_range(name, device):
    distance_m = 0.985 * RATINGS[name].range_m
    points = points_of(name, lambda stage: stages.add_sheet(stage, "/World/Wall", (distance_m, 0, 0)), device)
    np.testing.assert_allclose(points[:, 0], distance_m, atol=0.1)
    ahead = np.count_nonzero(points[:, 0] > np.cos(np.radians(8)) * np.linalg.norm(points, axis=1))
    assert ahead > 20 and ahead == pytest.approx(rays_toward(name, 8), rel=0.02)


@pytest.mark.parametrize("name", [name for name, rating in RATINGS.items() if rating.elevations_deg[0] < 0])
def test_a_plain_floor_is_seen_by_every_ray_that_meets_it_within_22_m(name, device):
    points = points_of(name, stages.add_ground, device)
    config, table = compiled(name)
    expected = np.count_nonzero(-np.sin(table.elevations_rad[table.scans[0]]) > (1 + config.beam_height_m) / 22)
    assert np.count_nonzero(np.linalg.norm(points, axis=1) < 22) == pytest.approx(expected, rel=0.01)
    np.testing.assert_allclose(points[:, 2], -1, atol=0.06)
