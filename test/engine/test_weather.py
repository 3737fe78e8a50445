"""One weather from a scene, a rig and updates, as cameras, radio, sound and the barometer read it."""

import math

import numpy as np
import pytest
from pxr import Sdf

import stages
from wpm_ros import ConfigError, SceneError, Simulation
from wpm_ros.core.constants import SPEED_OF_LIGHT_MPS
from wpm_ros.core.srgb import srgb_from_linear
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.weather.extinction import light_extinction, radio_extinction

DB_PER_KM = 10_000 / math.log(10)
PRESETS = {
    "sonar": "preset: ultrasonic_ranger",
    "own_sonar": "preset: ultrasonic_ranger, overrides: {air_temperature_c: 20}",
    "barometer": "preset: barometer",
    "weather": "preset: barometer",
    "radar": "preset: radar_77ghz",
    "camera": "preset: camera, overrides: {width: 9, height: 9, horizontal_fov: 10}",
    "thermal": "preset: thermal_camera, overrides: {width: 18, height: 18, horizontal_fov: 10, temperature_noise: 0}",
}


def author(prim, **values):
    for name, value in values.items():
        kind = Sdf.ValueTypeNames.Token if isinstance(value, str) else Sdf.ValueTypeNames.Double
        prim.CreateAttribute(f"wpm:{name.replace('__', ':')}", kind).Set(value)


@pytest.fixture
def stage():
    stage = stages.new_stage()
    stages.add_sheet(stage, "/World/Wall", (20, 0, 0), base="skin")
    return stage


@pytest.fixture
def start(stage, tmp_path):
    def start(*names, weather="{}", strict=True, device="cpu"):
        entries = "".join(f"- {{name: {name}, {PRESETS[name]}}}\n" for name in names)
        (tmp_path / "rig.yaml").write_text(f"weather: {weather}\nsensors:\n{entries}")
        return Simulation(stage, rig=tmp_path / "rig.yaml", device=device, strict=strict)

    return start


def latest(simulation, **weather):
    simulation.update("weather", weather)
    return simulation.step(0.1)[-1]


@pytest.mark.parametrize(
    ("values", "per_km"),
    [
        ({"visibility_m": 1000 * math.log(20) / math.log(50)}, 3.05),
        ({"rain_mm_h": 5}, 1.01),
        ({"rain_mm_h": 25}, 2.77),
        ({"rain_mm_h": 100}, 6.64),
        ({"snow_mm_h": 2.5, "air_temperature_c": -5}, 4.5),
        ({"snow_mm_h": 2.5, "air_temperature_c": 1}, 1.7),
    ],
)
def test_extinction_at_905_nm_has_the_published_values(values, per_km):
    digits = 1 if "snow_mm_h" in values else 2
    assert round(1000 * light_extinction(WeatherConfig.from_flat(values), 905e-9), digits) == per_km


@pytest.mark.parametrize(
    ("ghz", "horizontal", "vertical"),
    [
        (10, (0.01217, 1.2571), (0.01129, 1.2156)),
        (24, (0.1425, 1.0101), (0.1404, 0.9561)),
        (77, (1.1320, 0.7177), (1.1276, 0.7073)),
    ],
)
def test_rain_weakens_radio_waves_as_the_table_of_itu_p838_says(ghz, horizontal, vertical):
    factors, exponents = np.array([horizontal, vertical]).T
    expected = factors.mean() * 25 ** np.average(exponents, weights=factors)
    extinction = radio_extinction(WeatherConfig(rain_mm_h=25), SPEED_OF_LIGHT_MPS / ghz / 1e9)
    assert extinction * DB_PER_KM == pytest.approx(expected, 1e-3)


def test_the_rig_wins_over_the_scene_and_an_update_is_all_or_nothing(stage, start):
    author(stage.GetPrimAtPath("/World"), weather__visibility_m=500.0, weather__rain_mm_h=3.0)
    simulation = start("barometer", weather="{visibility_m: 80, wind: [1, 2, 0]}")
    before = dict(simulation.config("weather"))
    assert [before[name] for name in ("visibility_m", "rain_mm_h", "wind")] == [80, 3, (1, 2, 0)]
    with pytest.raises(ConfigError, match=r"weather: visibility: .*visibility_m.*rain_mm_h: should be"):
        simulation.update("weather", {"snow_mm_h": 1, "rain_mm_h": -1, "visibility": 4})
    assert simulation.config("weather") == before


def test_bad_weather_in_a_file_is_named(stage, start):
    with pytest.raises(SceneError, match=r"rig.yaml: weather: visibility_m: should be greater than or equal to 1"):
        start("barometer", weather="{visibility_m: 0}")
    author(stage.GetPrimAtPath("/World"), weather__rain_mm_h=3.0)
    author(stage.GetPrimAtPath("/World/Wall"), weather__rain_mm_h=4.0, cloud__kind="dust")
    with pytest.raises(SceneError, match=r"(?s)/World/Wall: .*a cloud is an Xform.*an earlier prim's 3.0 is used"):
        start("barometer")


def test_a_sensor_called_weather_keeps_its_name(start):
    simulation = start("weather")
    assert "visibility_m" not in simulation.config("weather")
    simulation.update("wpm_weather", {"air_temperature_c": 3})
    assert simulation.step(0.1)[-1]["temperature"] == pytest.approx(3)


def test_sensors_follow_the_air_until_they_have_their_own(start):
    simulation = start("sonar", "own_sonar", weather="{air_temperature_c: 30}")

    def temperatures():
        return [simulation.config(name)["air_temperature_c"] for name in ("sonar", "own_sonar")]

    assert temperatures() == [30, 20]
    simulation.update("sonar", {"air_humidity_percent": 10})
    simulation.update("weather", {"air_temperature_c": -10, "air_humidity_percent": 90})
    assert temperatures() == [-10, 20]
    assert simulation.config("sonar")["air_humidity_percent"] == 10
    simulation.update("sonar", {"air_temperature_c": -10})
    simulation.update("weather", {"air_temperature_c": 5})
    assert temperatures() == [-10, 20]


def test_the_barometer_follows_the_air_unless_the_scene_has_a_temperature(stage, start):
    simulation = start("barometer")
    assert latest(simulation, rain_mm_h=1)["temperature"] == pytest.approx(25)
    assert latest(simulation, air_temperature_c=20)["temperature"] == pytest.approx(20)
    site = stage.DefinePrim("/World/Physics", "PhysicsScene")
    site.AddAppliedSchema("NexusSceneAPI")
    site.CreateAttribute("nexus:temperature", Sdf.ValueTypeNames.Float).Set(12)
    assert latest(start("barometer"), air_temperature_c=20)["temperature"] == pytest.approx(12)


def test_a_timed_change_of_the_air_repeats_after_a_reset(start):
    event = "{}\nevents: [{at: 0.2, update: weather, values: {air_temperature_c: 3}}]"
    simulation = start("barometer", weather=event)
    for _ in range(2):
        readings = {frame.end_ns: float(frame["temperature"]) for frame in simulation.step(0.4)}
        assert readings == pytest.approx({time_ns: 25 if time_ns <= 200_000_000 else 3 for time_ns in readings})
        assert len(readings) > 2
        simulation.reset()


def test_rain_weakens_each_radar_path_by_its_length(start):
    simulation = start("radar")
    simulation.update("radar", {"channels": ["Power", "RoundTripDistanceM", "Valid"]})
    dry, wet = latest(simulation), latest(simulation, rain_mm_h=25)
    has_power = dry["Power"] > 0
    assert has_power.any()
    loss_db = 10 * np.log10(dry["Power"][has_power] / wet["Power"][has_power])
    assert loss_db == pytest.approx(11.2 * dry["RoundTripDistanceM"][has_power] / 1000, 5e-3)


@pytest.mark.parametrize("is_cloud", [False, True])
def test_a_picture_keeps_a_twentieth_of_its_contrast_at_the_visibility(stage, start, is_cloud, device):
    def linear(frame):
        levels = np.linspace(0, 1, 4096)
        return np.interp(frame["image"][4, 4] / 255, srgb_from_linear(levels), levels)

    clear = latest(start("camera", device=device))
    if is_cloud:
        author(stages.add_xform(stage, "/World/Dust", (10, 0, 0)), cloud__visibility_m=2.0)
    hazy = latest(start("camera", device=device), **{} if is_cloud else {"visibility_m": 20})
    air = np.array((0.45, 0.36, 0.25) if is_cloud else (0.68, 0.72, 0.76))
    assert linear(hazy) == pytest.approx(0.05 * linear(clear) + 0.95 * air, abs=0.005)
    assert np.array_equal(hazy["depth"], clear["depth"])


def test_fog_fades_a_warm_wall_toward_the_air(start, device):
    simulation = start("thermal", weather="{air_temperature_c: 5}", device=device)
    clear, foggy = latest(simulation), latest(simulation, visibility_m=40)
    opaque = latest(simulation, visibility_m=1)
    assert opaque["temperature"][4, 4] == pytest.approx(5, abs=0.01)
    wall, faded, air = (frame["radiance"][4, 4] for frame in (clear, foggy, opaque))
    assert (faded - air) / (wall - air) == pytest.approx(math.sqrt(0.05), 1e-3)
