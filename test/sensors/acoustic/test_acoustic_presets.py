"""The presets and the defaults as obstacle detectors."""

import math
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pxr import Sdf

import stages
from acoustic_scenes import PATH, STEP_M, add_post, capture, mounts, sequence, stage_with_sensor
from wpm_ros import Simulation
from wpm_ros.acoustic import RangeDetector, SignalWayArrays
from wpm_ros.core.resources import resource_path
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.acoustic.plot import draw

FACING_X_XYZW = (0.5, -0.5, -0.5, 0.5)
MOUNTS = {"defaults": (0, 0, 0), "ultrasonic_ranger": (0, 0, 0), "parking_bumper": (2, 2.25, 0.2)}
"""A mount that looks straight ahead: its index, x and y."""


def preset_stage(preset, floor):
    if preset == "defaults":
        stage = stage_with_sensor()
    else:
        stage = stages.new_stage()
        prim = stage.DefinePrim(PATH)
        prim.GetReferences().AddReference(str(resource_path("presets", f"{preset}.usda")))
        stages.place(prim, rotation=stages.FACING_X)
    stages.add_ground(stage, floor)
    return stage


def ranges(sim, position):
    """What each mount reports in one round of the sequences."""
    sim.set_pose(PATH, position, FACING_X_XYZW, teleport=True)
    config = sim.config(PATH)
    cycles = sum(name.endswith(".channel") for name in config)
    found = {}
    for frame in sim.step(cycles / config["frameRate"][0]):
        ways = SignalWayArrays.from_frame(frame)
        found |= zip(ways.direct.nonzero()[0], RangeDetector.from_config(config).detect(ways)[ways.direct], strict=True)
    return np.array([found[mount] for mount in range(frame.params["num_mounts"])])


@pytest.mark.parametrize("floor", [None, "asphalt", "gravel"])
@pytest.mark.parametrize("preset", MOUNTS)
def test_a_bare_floor_is_no_obstacle(device, preset, floor):
    sim = Simulation(preset_stage(preset, floor), device=device)
    for height in (0.1, 0.15, 0.2, 0.3, 0.5):
        assert np.isinf(ranges(sim, (0, 0, height))).all(), height


@pytest.mark.parametrize(("obstacle", "farthest"), [("wall", 5.4), ("post", 3.5)])
@pytest.mark.parametrize("preset", MOUNTS)
def test_a_wall_and_a_post_are_found(device, preset, obstacle, farthest):
    stage = preset_stage(preset, "asphalt")
    if obstacle == "wall":
        stages.add_box(stage, "/World/Wall", (0.1, 0, 1), (0.2, 4, 2))
    else:
        add_post(stage, (0.0375, 0, 0.5))
    sim = Simulation(stage, device=device)
    mount, x, y = MOUNTS[preset]
    for distance, height in ((0.25, 0.1), (0.8, 0.5), (1.5, 0.1), (2.5, 0.3), (farthest, 0.5)):
        assert ranges(sim, (-distance - x, -y, height))[mount] == pytest.approx(distance, abs=STEP_M)


@pytest.mark.parametrize("obstacle", ["panel", "slanted panel", "sheet", "post"])
@pytest.mark.parametrize("preset", MOUNTS)
def test_an_obstacle_is_never_lost_on_the_way_to_contact(device, preset, obstacle):
    stage = preset_stage(preset, "asphalt")
    stages.add_box(stage, "/World/Wall", (2.1, 0, 1), (0.2, 4, 2))
    if obstacle == "post":
        add_post(stage, (0.0375, 0, 0.5))
    elif obstacle == "sheet":
        stages.add_sheet(stage, "/World/Panel", (0, 0, 1), (3, 2))
    else:
        yaw_deg = 20 if obstacle == "slanted panel" else 0
        stages.add_box(stage, "/World/Panel", (0.005, 0, 1), (0.01, 3, 2), rotation=(0, 0, yaw_deg))
    sim = Simulation(stage, device=device)
    mount, x, y = MOUNTS[preset]
    for distance in (0.24, 0.2, 0.18, 0.165, 0.155, 0.145, 0.11, 0.08, 0.05, 0.01, 0):
        reading = ranges(sim, (-distance - x, -y, 0.3))[mount]
        if distance < 0.15 or reading == -math.inf:
            assert reading == -math.inf and distance < 0.17, distance
        else:
            assert reading == pytest.approx(distance, abs=1.5 * STEP_M), distance


def test_a_way_is_too_close_if_either_of_its_mounts_is(device):
    stage = stage_with_sensor(mounts((0, 0, 0), (0, 0.5, 0), (0, 1, 0)) | sequence([0, 0], [0, 1], [0, 0], [0, 1]))
    stages.add_sheet(stage, "/World/Wall", (2, 0, 0))
    stages.add_box(stage, "/World/Cover", (0.05, 0, 0), (0.01, 0.3, 0.3), "fabric")
    found = RangeDetector().detect(SignalWayArrays.from_frame(capture(Simulation(stage, device=device))))
    assert np.isneginf(found).tolist() == [[True, True], [True, False], [True, False]]
    assert found[1, 1] == pytest.approx(2, abs=STEP_M)


@pytest.mark.parametrize("blanking_m", [0, 0.05, 0.15, 0.5])
def test_no_blanking_range_turns_an_obstacle_into_free_space(device, blanking_m):
    stage = preset_stage("ultrasonic_ranger", None)
    stages.add_sheet(stage, "/World/Panel", (0, 0, 1), (3, 2))
    sim = Simulation(stage, device=device)
    sim.update(PATH, {"blanking_m": blanking_m})
    for distance in (0.6, 0.4, 0.2, 0.12, 0.03):
        (reading,) = ranges(sim, (-distance, 0, 1))
        assert reading == (pytest.approx(distance, abs=STEP_M) if distance > max(blanking_m, 0.1) else -math.inf)


@pytest.mark.parametrize("preset", ["defaults", "ultrasonic_ranger"])
def test_a_near_floor_a_wall_alongside_and_the_surface_that_holds_the_mount_are_not_too_close(device, preset):
    stage = preset_stage(preset, "asphalt")
    stages.add_box(stage, "/World/Side", (0, 0.15, 1), (10, 0.2, 2))
    stages.add_box(stage, "/World/Holder", (-1, 0, 1), (2, 2, 2))
    assert ranges(Simulation(stage, device=device), (0, 0, 0.04))[0] > 0


@pytest.mark.parametrize("holder", ["wall", "robot", "housing"])
def test_what_holds_a_mount_neither_raises_an_alarm_nor_hides_an_obstacle(device, holder):
    stage = stage_with_sensor({"frameRate": 10})
    if holder == "wall":
        stages.add_box(stage, "/World/Holder", (-1, 0, 0), 2)
    elif holder == "robot":
        stages.add_box(stage, f"{PATH}/Body", (0, 0, 0.47), 1)  # Its skin is 3 cm ahead of the mount.
    else:
        stages.add_box(stage, "/World/Housing", (0, 0, 0), 0.26)
    stages.add_box(stage, "/World/Panel", (1.005, 0, 0), (0.01, 3, 3))
    sim = Simulation(stage, device=device)
    assert RangeDetector().detect(SignalWayArrays.from_frame(capture(sim))).item() == pytest.approx(1, abs=STEP_M)
    sim.set_pose("/World/Panel", (0.07, 0, 0), (0, 0, 0, 1), teleport=True)
    assert RangeDetector().detect(SignalWayArrays.from_frame(capture(sim))).item() == -math.inf


def test_a_bumper_around_a_car_is_neither_blocked_by_it_nor_too_close_to_it(device, caplog):
    stage = preset_stage("parking_bumper", "asphalt")
    stages.add_box(stage, f"{PATH}/Car", (0, 0.3, 0), (1.8, 0.8, 4.5))
    assert (ranges(Simulation(stage, device=device), (0, 0, 0.5)) > 0).all()
    assert "blocks" not in caplog.text


@pytest.mark.parametrize("rotation", [(0, 0, 0), stages.FACING_X])
def test_a_sensor_from_isaac_sim_looks_along_x_unless_it_has_been_turned_for_camera_axes(device, rotation):
    stage = stage_with_sensor()
    prim = stages.place(stage.GetPrimAtPath(PATH), rotation=rotation)
    prim.CreateAttribute("omni:sensor:tickRate", Sdf.ValueTypeNames.Float).Set(20)
    stages.add_box(stage, "/World/Target", (5, 0, 0), 4)
    (frame,) = Simulation(stage, device=device).step(0.05)
    assert RangeDetector().detect(SignalWayArrays.from_frame(frame)).item() == pytest.approx(3, abs=STEP_M)


@pytest.mark.parametrize(("height", "label"), [(100, "no echo"), (0.5, "m001: 0.99 m")])
def test_the_plot_names_what_it_shows(device, height, label):
    stage = preset_stage("ultrasonic_ranger", None)
    stages.place(stage.GetPrimAtPath(PATH), (0, 0, height), stages.FACING_X)
    stages.add_sheet(stage, "/World/Wall", (0.995, 0, 1), (2, 2))
    engine = Engine(load(stage), device=device)
    (job,) = engine.advance(50_000_000)
    figure = Figure()
    draw(figure.subfigures(), job.run(), job.model)
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == [label, "threshold"]


def test_the_example_hears_its_post_directly_and_across(device):
    (frame,) = Simulation(Path(__file__).parents[3] / "examples" / "garage.usda", device=device).step(1 / 30)
    first, second = math.hypot(1.2, 0.35) - 0.05, math.hypot(1.2, 0.95) - 0.05
    detected = RangeDetector().detect(SignalWayArrays.from_frame(frame)).ravel()
    assert detected == pytest.approx([first, (first + second) / 2], abs=STEP_M)
