"""The weather's node changes every process of a running driver."""

import pytest

from driver_kit import fan_scene, points, run_wpm
from stages import WALL_X
from wpm_ros import ConfigError
from wpm_ros.ros.driver.weather_node import weather_node_name


def test_a_sensor_called_weather_keeps_its_node():
    assert weather_node_name({"front"}) == "weather"
    assert weather_node_name({"weather"}) == "wpm_weather"


def test_wpm_set_changes_the_weather_in_both_processes(wpm_driver, tmp_path):
    scene = fan_scene(tmp_path, "Front", "Rear", overlap_m=(999, 1000))
    rig = tmp_path / "rig.yaml"
    rig.write_text("sensors: [{name: sonar, preset: ultrasonic_ranger}]")
    primary = wpm_driver(scene, rig=rig, sensors=["front"], ros_args=["-p", "weather:air_temperature_c:=-5.0"])
    secondary = {"primary": False, "sensors": ["rear", "sonar"], "max_lag": 600}
    wpm_driver(scene, rig=rig, beside=primary, ros_args=["-r", "__node:=wpm_rear"], **secondary)
    clouds = [primary.subscribe(f"/{name}/points") for name in ("front", "rear")]
    reports = primary.subscribe("/diagnostics")
    primary.wait_for(lambda: sum(item.name == "/rear" for report in reports for item in report.status) >= 2)

    def intensities_ahead(count, air_c):
        primary.wait_for(lambda: primary.get("sonar", "air_temperature_c") == air_c, "the other process's sonar")
        primary.step(0.1)
        primary.wait_for(lambda: all(len(messages) == count for messages in clouds))
        return [points(messages[-1])["intensity"][2] for messages in clouds]

    clear = intensities_ahead(1, -5)
    with pytest.raises(ConfigError, match="rain_mm_h"):
        primary.set("weather", {"snow_mm_h": 5.0, "rain_mm_h": -1.0})
    assert primary.get("weather", "snow_mm_h") == 0
    done = run_wpm("set", "/weather", "visibility_m=40", "air_temperature_c=8", env=primary.env)
    assert done.returncode == 0, done.stderr
    assert intensities_ahead(2, 8) == pytest.approx([value * 0.05 ** (2 * WALL_X / 40) for value in clear], 1e-3)
