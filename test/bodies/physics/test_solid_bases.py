"""Solid bases against walls, ramps, edges and each other."""

import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from solid_worlds import BASE, IMU, ROUND, SQUARE, base, box, floor, mesh, sheet, simulate, wall, write_world
from wpm_ros import ConfigError
from wpm_ros.bodies import BodyConfig
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load


def drive(sim, speed, seconds, yaw_rate=0.0):
    sim.drive(BASE, speed, yaw_rate)
    sim.step(seconds)
    return sim.pose(BASE)[0]


@pytest.mark.parametrize("offset", [(0, 0, 0), (10_000, -10_000, 300)])
@pytest.mark.parametrize("side", [1, -1])
def test_a_base_stops_at_a_sheet_from_either_side(tmp_path, side, offset):
    sim = simulate(tmp_path, floor(), wall(3 * side), base(yaw_deg=90 - 90 * side), offset=offset)
    assert drive(sim, 1, 5) - offset == pytest.approx((2.88 * side, 0, 0), abs=2e-3)
    (contact,) = sim.contacts
    assert (contact.body, contact.other) == (BASE, "/World/wall")
    # It takes 0.4 s and 0.2 m to reach 1 m/s.
    assert contact.time_ns / 1e9 == pytest.approx(0.4 + 2.68, abs=0.011)
    assert np.subtract(contact.position, offset)[:2] == pytest.approx((3 * side, 0), abs=2e-3)
    assert contact.normal == pytest.approx((-side, 0, 0), abs=1e-3)
    assert contact.closing_speed == pytest.approx(1, abs=1e-3)
    assert sim.odometry(BASE)["position"][0] == pytest.approx(4.8)
    assert sim.clearance(BASE) == pytest.approx(0, abs=1e-3)
    assert sim.min_clearance(BASE) == 0


def test_a_fast_base_does_not_pass_through_a_sheet(tmp_path):
    quick = f"{SQUARE}\n double wpm:body:max_linear_acceleration = 9"
    sim = simulate(tmp_path, floor(), wall(19), base(shape=quick))
    assert drive(sim, 15, 4)[0] == pytest.approx(18.8, abs=0.01)
    assert sim.contacts[0].closing_speed == pytest.approx(15, abs=0.01)


@pytest.mark.parametrize(
    "obstacle",
    [
        wall(2, bottom=0.29),
        wall(2, top=0.04),
        sheet("wall", (2, -1, 0.15), (3, -1, 0.15), (3, 1, 0.15), (2, 1, 0.15)),
        sheet("wall", (2, 0, 0), (3, 0, 0), (3, 0, 1), (2, 0, 1)),
        box("wall", (2.005, 0, 0.5), (0.01, 0.01, 1)),
    ],
    ids=["beam", "kerb", "shelf edge on", "sheet edge on", "pole"],
)
@pytest.mark.parametrize(("shape", "nose"), [(ROUND, 0.12), (SQUARE, 0.2)], ids=["round", "square"])
def test_thin_and_partial_obstacles_stop_it(tmp_path, obstacle, shape, nose):
    sim = simulate(tmp_path, floor(), obstacle, base(shape=shape))
    assert sim.clearance(BASE) == pytest.approx(2 - nose, abs=1e-3)
    assert drive(sim, 0.5, 4.5) == pytest.approx((2 - nose, 0, 0), abs=0.01)
    assert [contact.other for contact in sim.contacts] == ["/World/wall"]


def test_it_passes_under_a_beam_over_a_sill_and_through_a_door(tmp_path):
    jambs = wall(3, to_y=-0.2, name="right"), wall(3, from_y=0.15, name="left")
    sim = simulate(tmp_path, floor(), wall(1, bottom=0.31), box("sill", (2, 0, 0), (0.1, 2, 0.02)), *jambs, base())
    assert drive(sim, 0.5, 9) == pytest.approx((4.45, 0, 0), abs=0.03)
    assert sim.contacts == []
    assert sim.min_clearance(BASE) == pytest.approx(0.15 - 0.12, abs=1e-3)


def test_on_open_ground_it_moves_as_its_wheels_do(tmp_path):
    sim = simulate(tmp_path, floor(), base())
    # Wheels of radius 0.1 m that are 0.4 m apart, at 3 and 7 rad/s.
    position = drive(sim, 0.5, 5, yaw_rate=1)
    odometry = sim.odometry(BASE)
    assert position == pytest.approx(odometry["position"], abs=2e-3)
    assert abs(sim.pose(BASE)[1] @ odometry["orientation"]) == pytest.approx(1, abs=1e-6)
    assert sim.step(0.01)[0]["angular_velocity"][2] == pytest.approx(1, abs=1e-3)
    assert sim.clearance(BASE) == math.inf


def test_it_tilts_and_rises_on_a_ramp_and_stays_there_when_braked(tmp_path):
    rise = 3 * math.tan(math.radians(10))
    ramp = sheet("ramp", (1, -1, 0), (4, -1, rise), (4, 1, rise), (1, 1, 0))
    sim = simulate(tmp_path, floor(), ramp, floor(4, 9, rise, "top"), base())
    drive(sim, 0.5, 5)
    parked = drive(sim, 0, 1)
    assert parked[2] == pytest.approx((parked[0] - 1) * rise / 3, abs=1e-3)
    assert math.degrees(2 * math.asin(sim.pose(BASE)[1][1])) == pytest.approx(-10, abs=0.05)
    assert drive(sim, 0, 2) == pytest.approx(parked, abs=1e-3)
    assert drive(sim, 0.5, 5)[2] == pytest.approx(0.5290, abs=5e-4)
    assert sim.contacts == []


def test_it_falls_off_an_edge(tmp_path):
    sim = simulate(tmp_path, floor(to_x=1), floor(z=-1, name="below"), base())
    assert drive(sim, 0.3, 6)[2] < -0.6


def test_a_base_that_starts_in_or_above_the_floor_stands_on_it(tmp_path):
    sim = simulate(tmp_path, floor(), base((0, 0, -0.05)), base((1, 0, 0.3), name="dropped"))
    assert sim.pose(BASE)[0] == pytest.approx((0, 0, 0), abs=1e-5)
    sim.step(1.5)
    assert sim.pose("/World/dropped")[0][2] == pytest.approx(0, abs=1e-3)
    assert sim.contacts == []


def test_a_dropped_base_lands_on_the_spot(tmp_path):
    sim = simulate(tmp_path, floor(), base(), base((1, 0, 0.3), name="dropped"))
    sim.step(1.5)
    assert sim.pose("/World/dropped")[0] == pytest.approx((1, 0, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("ground", "is_told"),
    [(wall(0.1, bottom=-1), True), (floor(z=2), True), (floor(5, 9), True), (floor(z=-30), False), (floor(), False)],
    ids=["wall", "ceiling", "floor aside", "floor far below", "floor"],
)
def test_a_base_with_no_floor_is_warned_of(tmp_path, caplog, ground, is_told):
    simulate(tmp_path, ground, base())
    assert (f"{BASE}: this base is solid and has no floor below it" in caplog.text) == is_told


def test_a_mesh_that_deforms_is_noted_to_collide_in_one_shape(tmp_path):
    shapes = [[(1, 0, 0), (1, 1, 0), (x, 0, 1)] for x in (1, 2)]
    flag = mesh("flag", shapes[0], [(0, 1, 2)], f"point3f[] points.timeSamples = {dict(enumerate(shapes))}")
    for shape, noted in (ROUND, ["/World/flag"]), ("", []):
        engine = Engine(load(write_world(tmp_path, floor(), flag, base(shape=shape))), device="cpu")
        assert [problem.prim for problem in engine.problems if "one fixed shape" in problem.message] == noted


def test_two_bases_collide_once_while_a_third_creeps_far_away(tmp_path):
    far = floor(9990, 10010, name="far_floor"), base((10_000, 0, 0), name="far")
    sim = simulate(tmp_path, floor(), base(shape=SQUARE), base((10, 0, 0), 180, SQUARE, "other"), *far)
    sim.drive("/World/other", 1, 0)
    sim.drive("/World/far", 0.003, 0)
    assert sim.clearance(BASE) == pytest.approx(9.6, abs=1e-4)
    assert drive(sim, 1, 6)[0] == pytest.approx(4.8, abs=0.01)
    (contact,) = sim.contacts
    assert {contact.body, contact.other} == {BASE, "/World/other"}
    assert contact.closing_speed == pytest.approx(2, abs=0.01)
    assert sim.pose("/World/far")[0][0] == pytest.approx(10_000.018, abs=1e-4)


def crate(start, end, seconds, more=""):
    return f"""def Cube "crate" {{
        double size = 1
        double3 xformOp:translate.timeSamples = {{0: {start}, {24 * seconds}: {end}}}
        uniform token[] xformOpOrder = ["xformOp:translate"]
        {more}
    }}\n"""


def test_an_animated_crate_pushes_a_parked_base(tmp_path):
    sim = simulate(tmp_path, floor(), crate((5, 0, 0.5), (0, 0, 0.5), 5), base(shape=SQUARE))
    sim.step(6)
    (contact,) = sim.contacts
    assert contact.other == "/World/crate"
    assert contact.time_ns / 1e9 == pytest.approx(4.3, abs=0.021)
    assert contact.closing_speed == pytest.approx(1, abs=0.01)
    assert sim.pose(BASE)[0][0] == pytest.approx(-0.7 - 1 / (2 * 9.81), abs=0.03)


def test_the_least_clearance_is_that_of_a_crate_which_passed(tmp_path):
    sim = simulate(tmp_path, floor(), crate((1, -6, 0.5), (1, 6, 0.5), 3), base())
    sim.step(9)
    assert sim.min_clearance(BASE) == pytest.approx(0.38, abs=1e-3)
    assert sim.clearance(BASE) == pytest.approx(math.hypot(0.5, 5.5) - 0.12, abs=1e-3)


def test_a_base_rides_a_moving_platform(tmp_path):
    sim = simulate(tmp_path, crate((0, 0, -0.5), (2, 0, 0.5), 10), base())
    sim.step(5)
    assert sim.pose(BASE)[0] == pytest.approx((1, 0, 0.5), abs=0.02)
    assert sim.contacts == []


def test_a_wall_that_is_moved_or_hidden_no_longer_stops_it(tmp_path):
    hidden = wall(2, name="door", more='token visibility.timeSamples = {0: "inherited", 24: "invisible"}')
    sim = simulate(tmp_path, floor(), wall(1), hidden, base())
    sim.set_pose("/World/wall", (3, 0, 0), (0, 0, 0, 1), teleport=True)
    assert drive(sim, 1, 5)[0] == pytest.approx(3.88, abs=0.01)
    sim.reset()
    assert sim.contacts == []
    assert drive(sim, 1, 2)[0] == pytest.approx(0.88, abs=0.01)


def test_set_pose_puts_a_solid_base_somewhere_else(tmp_path):
    sim = simulate(tmp_path, floor(), wall(3), base())
    drive(sim, 1, 0.505)
    sim.set_pose(BASE, (6, 1, 0), (0, 0, 1, 0))
    assert sim.pose(BASE)[0] == pytest.approx((6, 1, 0))
    sim.step(4)
    assert sim.pose(BASE)[0] == pytest.approx((3.12, 1, 0), abs=0.01)
    assert len(sim.contacts) == 1


def test_runs_repeat_exactly_whatever_the_step_size(tmp_path):
    sim = simulate(tmp_path, floor(), wall(3), crate((2, -4, 0.5), (2, 4, 0.5), 4), base(), base((0, 2, 0), name="b"))

    def run(steps):
        sim.reset()
        sim.drive(BASE, 1, 0.1)
        frames = [frame for _ in range(steps) for frame in sim.step(Fraction(5, steps))]
        readings = [frame["linear_acceleration"].tobytes() for frame in frames if frame.sensor == IMU]
        return readings, sim.contacts, sim.pose(BASE)[0].tobytes(), sim.min_clearance("/World/b")

    whole = run(1)
    assert whole[1]
    assert run(13) == whole
    assert run(130) == whole


def accelerations(frames):
    return np.array([frame["linear_acceleration"] for frame in frames])


def test_the_imu_feels_a_knock_when_it_happens(tmp_path):
    sim = simulate(tmp_path, floor(), wall(1.0675), base())
    sim.drive(BASE, 0.5, 0)
    frames = sim.step(3)
    knock = accelerations(frames)[:, 0].argmin()
    assert abs(frames[knock].end_ns - sim.contacts[0].time_ns) <= 10_000_000
    assert accelerations(frames)[knock, 0] == pytest.approx(-0.5 / 0.01, rel=0.15)


def fine_floor():
    """Cells of 2 cm, whose triangles wind both ways."""
    points = [(x / 50 - 0.5, y / 50 - 0.2, 0) for x in range(200) for y in range(21)]
    cells = [21 * x + y for x in range(199) for y in range(20)]
    return mesh("floor", points, [face for at in cells for face in ((at, at + 21, at + 22), (at, at + 1, at + 22))])


@pytest.mark.parametrize(
    "ground",
    [
        fine_floor(),
        "".join(box(f"tile{x + 1}", (x / 2, 0, -0.05), (0.5, 1, 0.1)) for x in range(-1, 8)),
        sheet("floor", (-2e4, -2e4, 0), (2e4, -2e4, 0), (2e4, 2e4, 0), (-2e4, 2e4, 0)),
    ],
    ids=["fine", "tiles", "vast"],
)
def test_the_imu_does_not_shake_at_rest_or_on_a_flat_floor(tmp_path, ground):
    sim = simulate(tmp_path, ground, base())
    assert np.abs(accelerations(sim.step(0.5)) - (0, 0, 9.81)).max() < 1e-3
    drive(sim, 0.5, 0.5)
    assert np.abs(accelerations(sim.step(5)) - (0, 0, 9.81)).max() < 3e-3


def test_a_base_with_no_shape_drives_through_walls_with_a_note_and_no_engine(tmp_path):
    scene = write_world(tmp_path, floor(), wall(1), base(shape=""))
    assert any("not solid" in problem.message for problem in load(scene).problems if problem.severity == "note")
    program = f"""
import sys, wpm_ros
sim = wpm_ros.Simulation({str(scene)!r}, device="cpu")
sim.drive({BASE!r}, 1, 0)
sim.step(2)
assert sim.pose({BASE!r})[0][0] > 1.5 and sim.contacts == [] and "rapier3d" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"radius": 0.2}, "needs both a height"),
        ({"height": 0.2}, "needs both a height"),
        ({"radius": 0.2, "height": 1, "footprint": [0, 0, 1, 0, 0, 1]}, "keep one"),
        ({"height": 1, "footprint": [[0, 0], [1, 0], [2, 0]]}, "around an area"),
        ({"height": 1, "footprint": [[0, 0, 0], [1, 0, 0], [0, 1, 0]]}, "an x and a y"),
        ({"radius": 0.2, "height": 1, "follow_frame": "base_link"}, "cannot be solid"),
    ],
)
def test_half_a_shape_is_refused(values, message):
    with pytest.raises(ConfigError, match=message):
        BodyConfig.from_flat(values)


def test_a_footprint_can_be_pasted_from_nav2():
    config = BodyConfig.from_flat({"height": 1, "footprint": "[ [0.5, 0.25], [0.5, -0.25], [-0.5, 0] ]"})
    assert config.footprint == (0.5, 0.25, 0.5, -0.25, -0.5, 0)
