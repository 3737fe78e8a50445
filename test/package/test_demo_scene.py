"""The demo is what a newcomer sees first: these hold it to what it promises, and draw it with `wpm plot`."""

import numpy as np
import pytest
from matplotlib.image import imread

from wpm_ros.cli.main import main
from wpm_ros.cli.plots.sheet import _first_captures
from wpm_ros.core.resources import resource_path
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.scene.material_ids import unpack
from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.kinds import KINDS

SCENE = resource_path("demo", "demo.usda")


@pytest.fixture(scope="module")
def demo():
    engine = Engine(load(SCENE), device="cpu")
    yield engine
    engine.close()


def test_it_has_every_kind_of_sensor_and_no_problem(demo):
    assert {sensor.kind.name for sensor in demo.sensors.values()} == {kind.name for kind in KINDS}
    assert not [str(problem) for problem in demo.problems]


def test_the_robot_starts_at_rest_and_then_drives(demo):
    positions = demo.sensor("/World/Robot/Imu").model.poses([0, 500_000_000, 7_000_000_000])[0, :, :3, 3]
    travelled_m = np.linalg.norm(positions - positions[0], axis=1)
    assert travelled_m[1] == 0 and travelled_m[2] > 5


def test_the_lidar_sees_walls_glass_a_bright_sign_and_people(demo):
    demo.reset(7_000_000_000, 0)
    scan = next(frame for frame, _, kind in _first_captures(demo, strict=True) if kind.name == "lidar")
    labels = [unpack(int(material_id)) for material_id in np.unique(scan["MaterialId"])]
    assert {"brick", "clear_glass", "skin"} <= {base for base, _, _ in labels}
    # A pane that faces the lidar glints more brightly still.
    panes = "clear_glass", "one_way_mirror"
    by_brightness = (unpack(int(material_id)) for material_id in scan["MaterialId"][np.argsort(-scan["Intensity"])])
    assert "retroreflective" in next(flags for base, _, flags in by_brightness if base not in panes)


def test_plot_draws_a_panel_for_each_kind_that_has_one(tmp_path, monkeypatch, capsys):
    drawn = {}

    def noting_drawer(kind, drawer=SensorKind.drawer):
        def noted(panel, frame, model):
            drawer(kind)(panel, frame, model)
            drawn[kind.name] = frame.start_ns

        return noted

    monkeypatch.setattr(SensorKind, "drawer", noting_drawer)
    picture = tmp_path / "demo.png"
    assert main(["plot", str(SCENE), "--time", "7", "--device", "cpu", "-o", str(picture)]) == 0
    assert drawn == dict.fromkeys(("lidar", "camera", "thermal_camera", "acoustic", "generic"), 7_000_000_000)
    assert capsys.readouterr().out == f"Saved {picture}\n"
    assert imread(picture).shape[:2] == (1260, 1920 + 800)  # The panels, and the top view beside them.


def test_the_roads_paint_stands_out_in_the_lidars_intensity(demo):
    demo.reset(14_000_000_000, 0)
    scan = next(frame for frame, _, kind in _first_captures(demo, strict=True) if kind.name == "lidar")
    labels = {material_id: unpack(int(material_id))[:2] for material_id in np.unique(scan["MaterialId"])}
    pose = demo.motion.poses([demo.motion.node("/World/Robot/Lidar")], scan.start_ns)[0, 0]
    elevations = np.radians(scan["Coordinates"][:, 1])
    is_ground = np.abs(pose[2, 3] + scan["Coordinates"][:, 2] * np.sin(elevations)) < 0.1
    paint, asphalt = (
        scan["Intensity"][is_ground & np.isin(scan["MaterialId"], [key for key in labels if labels[key] == wanted])]
        for wanted in (("concrete", "paint"), ("asphalt", "none"))
    )
    assert len(paint) > 20 and np.median(paint) > 3 * np.median(asphalt)
