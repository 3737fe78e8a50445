import math
import subprocess
import sys

import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom

from multirotors import GRAVITY, HEXA, ORIGIN, QUAD, field
from wpm_ros import ConfigError, SceneError, Simulation
from wpm_ros.core.rotations import matrix_from_quaternion

DRONE, BODY, IMU = "/Drone", "/Drone/body", "/Drone/body/imu"
UPRIGHT = (1, 0, 0, 0)
BOTH = pytest.mark.parametrize("model", [QUAD, HEXA], ids=["quad", "hexa"])
WALL = """def Cube "Wall" {
    double3 xformOp:translate = (3, 0, 1)
    uniform token[] xformOpOrder = ["xformOp:translate"]
}"""


def start(folder, model=QUAD, more="", **options):
    return Simulation([field(folder, more), model.write(folder, **options)], physics=True, strict=True)


def aloft(folder, model, controls, **options):
    """A vehicle high in the air and at rest, whose rotors have reached the speed that `controls` ask for."""
    simulation = start(folder, model, **options)
    simulation.set_pose(BODY, (0, 0, 500), UPRIGHT)
    simulation.set_controls(DRONE, controls)
    simulation.step(0.3 if model is QUAD else 1.6)
    simulation.set_pose(BODY, (0, 0, 500), UPRIGHT)
    simulation.step(0.008)
    return simulation


def last(frames, sensor=IMU):
    return [frame for frame in frames if frame.sensor == sensor][-1]


def position(simulation):
    return simulation.pose(BODY)[0]


def heading(simulation):
    nose = matrix_from_quaternion(simulation.pose(BODY)[1])[:, 0]
    return math.atan2(nose[1], nose[0])


@BOTH
def test_a_vehicle_file_beside_a_scene_lands_on_its_feet_and_feels_only_gravity(tmp_path, model):
    simulation = start(tmp_path, model)
    assert position(simulation) == pytest.approx([0, 0, model.half_height + 0.01])
    simulation.step(0.5)
    forces = [frame["linear_acceleration"] for frame in simulation.step(0.2) if frame.sensor == IMU]
    assert np.abs(np.subtract(forces, (0, 0, -GRAVITY))).max() < 0.005
    assert position(simulation) == pytest.approx([0, 0, model.half_height], abs=0.002)
    assert simulation.contacts == []


@BOTH
def test_it_hovers_where_thrust_equals_weight(tmp_path, model):
    simulation = aloft(tmp_path, model, [model.hover_speed / model.speed_limit] * model.count)
    imu = last(simulation.step(1))
    assert simulation.rotors(DRONE)["speed"] == pytest.approx(model.hover_speed, rel=1e-4)
    assert imu["linear_acceleration"] == pytest.approx([0, 0, -GRAVITY], abs=0.002)
    assert position(simulation) == pytest.approx([0, 0, 500], abs=0.002)


@BOTH
def test_full_throttle_climbs_as_the_torque_limit_allows(tmp_path, model):
    drag, slope = model.cd * model.k, model.stall / model.speed_limit
    on_stall_line, at_greatest_torque = np.roots([drag, slope, -model.stall]).max(), math.sqrt(model.effort / drag)
    speed = on_stall_line if model is QUAD else at_greatest_torque
    assert speed == min(on_stall_line, at_greatest_torque, model.speed_limit)

    simulation = start(tmp_path, model)
    simulation.set_controls(DRONE, [1] * model.count)
    simulation.step(4)
    heights = []
    for _ in range(3):
        simulation.step(0.5)
        heights.append(position(simulation)[2])
    assert simulation.rotors(DRONE)["speed"] == pytest.approx(speed, rel=1e-4)
    expected = model.count * model.k * speed**2 / model.kg - GRAVITY
    assert np.diff(heights, 2)[0] / 0.5**2 == pytest.approx(expected, rel=2e-3)


@BOTH
def test_faster_clockwise_rotors_turn_it_to_the_left(tmp_path, model):
    speeds = model.hover_speed * np.resize([1.03, 0.97], model.count)
    simulation = aloft(tmp_path, model, speeds / model.speed_limit)
    before, after = (last(simulation.step(0.2))["angular_velocity"] for _ in range(2))
    torque = model.cd * model.k * (speeds[::2] ** 2 - speeds[1::2] ** 2).sum()
    # The hubs' own drag resists the turn, so the rate nears its final value exponentially.
    damping = model.aero_h_force * speeds.sum() * model.arm**2
    change = (-torque / damping - before[2]) * -math.expm1(-damping / model.yaw_moment * 0.2)
    assert after - before == pytest.approx([0, 0, change], rel=2e-3, abs=5e-5)


@BOTH
def test_crossing_the_air_costs_drag_and_thrust(tmp_path, model):
    speed = model.hover_speed
    thrown = "vector3f physics:velocity = (8, 0, 0)"
    placed = """double3 xformOp:translate = (0, 0, 50); float xformOp:rotateX = 180; double wpm:flight:drag_area = 0.02
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateX"]"""
    simulation = start(tmp_path, model, root=placed, body=thrown)
    assert position(simulation) == pytest.approx([0, 0, 50])
    simulation.set_controls(DRONE, [speed / model.speed_limit] * model.count)
    frames = simulation.step(1.5)
    _, north, up = last(frames, "/Drone/body/gps")["velocity"]
    speed = simulation.rotors(DRONE)["speed"].mean()

    body_drag = 1.225 / 2 * 0.02 * math.hypot(north, up)
    forward = -(model.count * model.aero_h_force * speed + body_drag) * north
    lift = model.count * (model.k * speed**2 - model.aero_h * north**2) - body_drag * up
    assert 3 < north < 7
    assert last(frames)["linear_acceleration"] == pytest.approx(np.array([forward, 0, -lift]) / model.kg, abs=0.004)


@BOTH
def test_the_built_in_controller_takes_off_flies_turns_and_lands(tmp_path, model):
    simulation = start(tmp_path, model)
    simulation.fly_to(DRONE, (2, -1, 3), yaw=math.pi / 2)
    simulation.step(5 if model is QUAD else 8)
    assert position(simulation) == pytest.approx([2, -1, 3], abs=0.03)
    assert heading(simulation) == pytest.approx(math.pi / 2, abs=0.02)
    assert simulation.rotors(DRONE)["speed"] == pytest.approx(model.hover_speed, rel=0.005)

    simulation.fly(DRONE, (1, 0.5, -0.25))
    east, north, up = last(simulation.step(2.5), "/Drone/body/gps")["velocity"]
    assert (north, -east, up) == pytest.approx((-0.5, 1, -0.25), abs=0.04)

    simulation.fly(DRONE, (0, 0, -1))
    simulation.step(3.5)
    assert position(simulation)[2] == pytest.approx(model.half_height, abs=0.003)
    assert simulation.contacts == []


def test_it_leans_into_a_steady_wind_to_hold_its_place(tmp_path):
    simulation = start(tmp_path)
    simulation.update("weather", {"wind": (-5, 0, 0)})
    simulation.fly_to(DRONE, (0, 0, 1))
    simulation.step(7)
    # Along the rotors' plane, the weight balances the drag: m g sin(pitch) = n H W v cos(pitch).
    drag = QUAD.aero_h_force * simulation.rotors(DRONE)["speed"].sum() * 5
    nose = matrix_from_quaternion(simulation.pose(BODY)[1])[:, 0]
    assert -nose[2] / nose[0] == pytest.approx(drag / (QUAD.kg * GRAVITY), rel=0.01)
    assert position(simulation) == pytest.approx([0, 0, 1], abs=0.02)


def test_gusts_push_it_about_as_the_seed_says(tmp_path):
    simulation = start(tmp_path)
    simulation.update("weather", {"wind_gust": 4, "wind_gust_time": 0.5})
    ends = []
    for seed in (1, 2, 1):
        simulation.reset(seed=seed)
        simulation.set_controls(DRONE, [0.7] * 4)
        simulation.step(0.6)
        ends.append(position(simulation).tolist())
    assert ends[0] == ends[2]
    assert math.dist(ends[0], ends[1]) > 0.05


def test_flying_into_a_wall_is_a_contact(tmp_path):
    simulation = start(tmp_path, more=WALL)
    simulation.fly_to(DRONE, (6, 0, 1.5))
    simulation.step(2.5)
    assert (simulation.contacts[0].body, simulation.contacts[0].other) == (BODY, "/World/Wall")
    assert simulation.contacts[0].position[0] == pytest.approx(2, abs=0.02)


def test_a_hard_landing_is_a_contact(tmp_path):
    simulation = start(tmp_path)
    simulation.set_pose(BODY, (1, 0, 1 + QUAD.half_height), UPRIGHT)
    simulation.step(0.6)
    (contact,) = simulation.contacts
    assert (contact.other, contact.closing_speed) == ("/World/Ground", pytest.approx(math.sqrt(2 * GRAVITY), abs=0.05))


def test_a_motor_that_fails_in_the_air_coasts_down_and_its_corner_drops(tmp_path):
    simulation = aloft(tmp_path, QUAD, [QUAD.hover_speed / QUAD.speed_limit] * 4)
    before = dict(simulation.config(DRONE))
    for changes in ({"rotor.rotor_1.ct": -1}, {"rotor.rotor_1.channel": 0}, {"rotor.rotor_9.ct": 0}):
        with pytest.raises(ConfigError, match=next(iter(changes))):
            simulation.update(DRONE, {"rotor.rotor_0.maxMotorEffort": 0} | changes)
    assert simulation.config(DRONE) == before

    simulation.update(DRONE, {"rotor.rotor_0.maxMotorEffort": 0})
    roll, pitch, _ = last(simulation.step(0.1))["angular_velocity"]
    coasted = 1 / (1 / QUAD.hover_speed + QUAD.cd * QUAD.k / QUAD.rotor_moment * 0.1)
    assert simulation.rotors(DRONE)["speed"] == pytest.approx([coasted, *[QUAD.hover_speed] * 3], rel=0.005)
    assert roll > 0.1
    assert pitch < -0.1


def test_a_flight_repeats_after_a_reset_whatever_the_step_size(tmp_path):
    simulation = start(tmp_path, root="float3[] wpm:flight:route = [(0, 0, 1.5), (4, 0, 2)]", noise=1)
    runs = []
    for steps in ([2], [0.013, 0.987, 1]):
        simulation.reset()
        frames = [frame for seconds in steps for frame in simulation.step(seconds) if frame.sensor == IMU]
        runs.append(np.array([frame["linear_acceleration"] for frame in frames]).tobytes())
    assert position(simulation)[0] > 0.5
    assert runs[0] == runs[1]


def test_a_robot_starts_upright_on_the_ground_of_a_scene_in_other_axes_and_units(tmp_path):
    stage = Usd.Stage.CreateNew(str(tmp_path / "hall.usda"))
    UsdGeom.SetStageUpAxis(stage, "Y")
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    site = stage.DefinePrim("/Physics", "PhysicsScene")
    site.AddAppliedSchema("NexusSceneAPI")
    site.CreateAttribute("nexus:geodeticOrigin", Sdf.ValueTypeNames.Double3).Set(ORIGIN)
    floor = UsdGeom.Cube.Define(stage, "/Floor")
    floor.AddTranslateOp().Set((0, -1000, 0))
    floor.CreateSizeAttr(2000)
    stage.Save()
    simulation = Simulation(stage, robot=QUAD.write(tmp_path), robot_pose=(1, 2, 0, 0.5), physics=True)
    assert simulation.pose("Drone")[0] == pytest.approx([1, 2, QUAD.half_height + 0.01])
    assert last(simulation.step(0.5), simulation.sensors[0])["linear_acceleration"][2] == pytest.approx(
        -GRAVITY, abs=0.01
    )
    assert simulation.pose("Drone")[0][2] == pytest.approx(QUAD.half_height, abs=0.002)
    simulation.fly("Drone", (1, 0, 1))
    simulation.step(2)
    x, y, z = simulation.pose("Drone")[0]
    assert math.atan2(y - 2, x - 1) == pytest.approx(0.5, abs=0.01)
    assert 1.3 < z < 2.1


def test_a_nexus_scene_with_no_ground_has_one_at_zero_height(tmp_path):
    simulation = Simulation([field(tmp_path, ground=""), QUAD.write(tmp_path)], physics=True)
    simulation.step(0.5)
    assert position(simulation)[2] == pytest.approx(QUAD.half_height, abs=0.002)


@pytest.mark.parametrize("controls", [[1] * 3, [1] * 33, [0, 0, 0, 1.01], [0, 0, 0, -1], [0, 0, 0, math.nan], "on", 1])
def test_bad_controls_are_refused(tmp_path, controls):
    with pytest.raises(ValueError, match=r"^/Drone: .*should be"):
        start(tmp_path).set_controls(DRONE, controls)


def test_the_controller_says_when_a_vehicle_is_too_heavy_for_it(tmp_path):
    path = QUAD.write(tmp_path)
    path.write_text(path.read_text().replace("physics:mass = 0.9", "physics:mass = 9"))
    with pytest.raises(ValueError, match=r"lift at most .* and it weighs 89.07 N"):
        Simulation([field(tmp_path), path], physics=True).fly_to(DRONE, (0, 0, 1))


BROKEN = {
    "no motor": ("def NewtonActuator", "def Scope", "newton:targets of one NewtonActuator"),
    "no speed limit": ("velocityLimit = 1100", "velocityLimit = inf", "finite newton:velocityLimit"),
    "no gain": ("kd = 0.002", "kd = 0", "needs a newton:kd"),
    "negative torque": ("maxMotorEffort = 0.5", "maxMotorEffort = -1", "rotor.rotor_0.maxMotorEffort"),
    "wrong axis": ('axis = "Z"', 'axis = "Y"', "about the rotor's Z"),
    "shared channel": ("channel = 1", "channel = 0", "already taken"),
    "kinematic": ("float physics:mass = 0.9", "bool physics:kinematicEnabled = 1", "not kinematic"),
    "misplaced setting": ("float physics:mass = 0.9", "double wpm:flight:max_speed = 1", "belong on a vehicle's root"),
    "misspelt setting": ('def Scope "Physics"', 'double wpm:flight:max_sped = 1\ndef Scope "Physics"', "max_speed"),
}


@pytest.mark.parametrize(("old", "new", "message"), BROKEN.values(), ids=BROKEN)
def test_a_vehicle_that_cannot_fly_says_why(tmp_path, old, new, message):
    path = QUAD.write(tmp_path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(SceneError, match=message):
        Simulation([field(tmp_path), path], physics=True, strict=True)


def test_without_physics_it_stays_as_authored_and_nothing_of_flight_is_loaded(tmp_path):
    program = f"""
import sys, pytest, wpm_ros
simulation = wpm_ros.Simulation({[str(field(tmp_path)), str(QUAD.write(tmp_path, px4=True))]})
simulation.step(0.5)
assert [part.tolist() for part in simulation.pose("{BODY}")] == [[0, 0, 0], [0, 0, 0, 1]]
with pytest.raises(KeyError, match="physics"):
    simulation.set_controls("{DRONE}", [1] * 4)
assert not [name for name in sys.modules if ".flight." in name or "rapier" in name]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
