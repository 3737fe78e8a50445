import numpy as np
import pytest

from mounts import BODY, ORIGIN, SENSOR, body_stage, mount, series
from wpm_ros import ConfigError, Simulation
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.navigation.barometer import standard_atmosphere
from wpm_ros.sensors.navigation.config import BarometerConfig, GpsConfig, MagnetometerConfig


def simulate(config_type, stage, **values):
    mount(stage, config_type, **values)
    return Simulation(stage)


def wgs84_radii(latitude_deg):
    """Metres in a radian of latitude and of longitude."""
    flattening, latitude = 1 / 298.257223563, np.radians(latitude_deg)
    eccentricity_sq = flattening * (2 - flattening)
    normal = 6378137 / np.sqrt(1 - eccentricity_sq * np.sin(latitude) ** 2)
    return np.array([normal**3 * (1 - eccentricity_sq) / 6378137**2, normal * np.cos(latitude)])


def test_an_authored_field_is_read_in_the_mounts_axes_in_tesla():
    stage = body_stage(rotation=(0, 0, 90), magneticField=(0.2, 0.05, -0.4))
    sim = simulate(MagnetometerConfig, stage, rotation=(180, 0, 0), noise=(0, 0, 0), offset=(0.01, 0, 0))
    assert np.allclose(sim.step(0.004)[0]["magnetic_field"], (0.06e-4, 0.2e-4, 0.4e-4), rtol=0, atol=1e-12)


def test_the_world_magnetic_model_gives_the_field_at_the_origin():
    stage = body_stage(rotation=(180, 0, 0), geodeticOrigin=ORIGIN)
    sim = simulate(MagnetometerConfig, stage, noise=(0, 0, 0))
    field = sim.step(0.004)[0]["magnetic_field"]
    assert np.allclose(field * 1e4, (0.1834, 0.0487, 0.4914), atol=2e-4)  # North, east and down near Seattle.
    sim.update(SENSOR, {"magnetic_year": 2030})
    assert 1e-7 < field[2] - sim.step(0.004)[0]["magnetic_field"][2] < 1e-6
    sim.update(SENSOR, {"geodetic_origin": [-33.9, 151.2, 0]})
    assert sim.step(0.004)[0]["magnetic_field"][2] < -4e-5  # In Sydney it points up.


def test_magnetometer_noise_is_by_axis():
    frames = simulate(MagnetometerConfig, body_stage(magneticField=(0.2, 0, -0.4))).step(10)
    assert np.allclose(series(frames, "magnetic_field").std(0) * 1e4, (0.02, 0.02, 0.03), rtol=0.05)


@pytest.mark.parametrize(
    ("altitude", "pascals", "kelvins"),
    [
        (-1000, 113931, 294.651),
        (1000, 89876, 281.651),
        (15000, 12112, 216.65),
        (30000, 1197.0, 226.509),
        (50000, 79.779, 270.65),
    ],
)
def test_the_standard_atmosphere_has_its_tabulated_values(altitude, pascals, kelvins):
    shares, temperatures = standard_atmosphere(np.array([altitude], float))
    assert shares[0] * 101325 == pytest.approx(pascals, rel=1e-4)
    assert temperatures[0] == pytest.approx(kelvins, abs=1e-3)


def test_the_barometer_adds_the_origins_altitude_and_cools_above_it():
    stage = body_stage((0, 0, 400), geodeticOrigin=(0, 0, 600), seaLevelPressure=1000, temperature=10)
    frame = simulate(BarometerConfig, stage, noise=0).step(0.004)[0]
    assert frame["pressure"] == pytest.approx(89876 * 1000 / 1013.25, abs=1)
    assert frame["temperature"] == pytest.approx(10 - 0.4 * 6.5, abs=1e-3)


def test_a_barometer_with_no_origin_is_at_sea_level():
    frames = simulate(BarometerConfig, body_stage()).step(10)
    assert series(frames, "pressure").mean() == pytest.approx(101325, abs=0.2)
    assert series(frames, "pressure").std() == pytest.approx(2, rel=0.05)
    assert frames[0]["temperature"] == pytest.approx(25)


def test_a_fix_is_on_wgs84_and_velocity_is_east_north_up():
    stage = body_stage({0: (97, 104, 9), 2: (103, 96, 11)}, rotation=(0, 0, 40), geodeticOrigin=ORIGIN)
    frames = simulate(GpsConfig, stage, rate=5, geoid_height=-23).step(1)
    assert len(frames) == 5
    fix = frames[-1]
    north, east = np.radians([fix["latitude"] - ORIGIN[0], fix["longitude"] - ORIGIN[1]]) * wgs84_radii(ORIGIN[0])
    assert (north, east) == pytest.approx((100, -100), abs=0.005)
    assert fix["altitude"] == pytest.approx(5.02 - 23 + 10, abs=0.005)
    assert np.allclose(series(frames, "velocity"), (4, 3, 1))


def test_gps_noise_is_in_metres_and_wraps_at_the_date_line():
    stage = body_stage(geodeticOrigin=(60, 180, 0))
    frames = simulate(GpsConfig, stage, position_noise=(1, 2, 3), velocity_noise=0.1).step(10)
    longitudes = series(frames, "longitude")
    assert -180 <= longitudes.min() < 0 < longitudes.max() <= 180
    spreads = np.radians([series(frames, "latitude").std(), (longitudes % 360).std()]) * wgs84_radii(60)
    assert np.allclose([*spreads, series(frames, "altitude").std()], (2, 1, 3), rtol=0.05)
    assert np.allclose(series(frames, "velocity").std(0), 0.1, rtol=0.05)


@pytest.mark.parametrize("config_type", [MagnetometerConfig, BarometerConfig, GpsConfig])
def test_driven_readings_follow_each_pose_whatever_the_step(config_type):
    def run(pieces):
        sim, frames = simulate(config_type, body_stage(geodeticOrigin=ORIGIN)), []
        for tick in range(1, 6):
            pose = (tick, tick**2, 10 * tick), (0, 0, np.sin(tick / 9), np.cos(tick / 9))
            sim.set_pose(BODY, *pose, time_ns=tick * 10**8)
            frames += [frame for _ in range(pieces) for frame in sim.step(1 / (10 * pieces))]
        return [[frame[name].tobytes() for name in frame.channels] for frame in frames]

    assert run(1) == run(25) != []


@pytest.mark.parametrize("config_type", [MagnetometerConfig, GpsConfig])
def test_a_missing_origin_is_an_error_until_an_update_gives_one(config_type):
    stage = body_stage(temperature=20)
    sim = simulate(config_type, stage)
    (problem,) = Engine(load(stage)).problems
    assert (problem.severity, problem.prim) == ("error", SENSOR)
    assert "nexus:geodeticOrigin" in problem.message
    assert sim.step(0.1) == []
    sim.update(SENSOR, {"geodetic_origin": ORIGIN})
    assert len(sim.step(0.1)) == 25


@pytest.mark.parametrize(
    ("config_type", "changes"),
    [
        (GpsConfig, {"fixType": 9}),
        (GpsConfig, {"geodetic_origin": [91, 0, 0]}),
        (GpsConfig, {"geodetic_origin": [1, 2]}),
        (GpsConfig, {"geodetic_origin": [1, 2, 1e300]}),
        (BarometerConfig, {"noise": float("nan")}),
        (BarometerConfig, {"rate": -1}),
        (MagnetometerConfig, {"noise": (0, -1, 0)}),
    ],
)
def test_a_bad_batch_changes_nothing(config_type, changes):
    sim = simulate(config_type, body_stage(geodeticOrigin=ORIGIN))
    with pytest.raises(ConfigError, match=next(iter(changes))):
        sim.update(SENSOR, {"rate": 10} | changes)
    assert len(sim.step(0.1)) == 25
