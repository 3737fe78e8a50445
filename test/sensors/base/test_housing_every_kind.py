"""Every kind of ray sensor reads the same inside a housing as without one, and `wpm check` says what it found."""

import numpy as np
import pytest
import warp as wp

from acoustic_scenes import QUIET
from generic_recipes import recipe
from lidars import CARRIED, add_lidar, robot_in_room, spinner
from mounts import camera
from stages import add_box, add_sensor, add_sheet, add_xform, new_stage
from wpm_ros import Simulation
from wpm_ros.cli.main import main
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.generic.config import GenericConfig

SENSOR = "/World/Robot/Sensor"
KINDS = {
    "lidar": lambda stage: add_lidar(stage, spinner(), SENSOR),
    "acoustic": lambda stage: add_sensor(stage, SENSOR, "OmniAcoustic", AcousticConfig, QUIET | {"frameRate": 10}),
    "generic": lambda stage: add_sensor(stage, SENSOR, "OmniGeneralSensor", GenericConfig, recipe()),
    "camera": lambda stage: camera(stage, path=SENSOR, lens={"clippingRange": (0.001, 100)}, width=32, height=24),
}
READINGS = {"lidar": "Coordinates", "acoustic": "Amplitudes", "generic": "HitPosWorld", "camera": "depth"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_housing_changes_no_reading(kind, device):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (2, 0, 0), base="concrete")
    add_xform(stage, "/World/Robot").AddAppliedSchema("PhysicsRigidBodyAPI")
    KINDS[kind](stage)
    bare = Simulation(stage, device=device).step(0.1)[-1][READINGS[kind]]
    add_box(stage, "/World/Robot/Housing", (0, 0, 0), 0.28)
    housed = Simulation(stage, device=device).step(0.1)[-1][READINGS[kind]]
    assert bare[np.isfinite(bare)].any()
    np.testing.assert_array_equal(housed, bare)


def test_check_names_the_housing_and_the_blocking_part_without_running_a_kernel(tmp_path, capsys, monkeypatch):
    stage = robot_in_room(spinner())
    add_box(stage, "/World/Robot/Housing", (0, 0, 0), 0.1)
    add_box(stage, "/World/Robot/Chassis", (0, 0, 0), 0.5)
    stage.Export(str(tmp_path / "robot.usda"))
    monkeypatch.setattr(wp, "launch", lambda *_, **__: pytest.fail("a kernel was launched"))
    main(["check", str(tmp_path / "robot.usda")])
    printed = capsys.readouterr().out
    assert f"{CARRIED}: sees past its housing, /World/Robot/Housing" in printed
    assert f"{CARRIED}: its own robot blocks about 100 % of its view, with /World/Robot/Chassis" in printed
