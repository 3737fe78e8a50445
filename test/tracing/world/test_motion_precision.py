"""A moving prim is traced to 0.1 mm whatever else moves, or a warning names it."""

import numpy as np
import pytest

from lidars import flash, ranges, scan, start
from stages import add_box, add_sheet, add_xform, new_stage, place

WALL = "/World/Wall"
UPRIGHT = (0, 0, 0, 1)
TIMES_S = np.linspace(0.00003, 0.09993, 397)
FORWARD = flash(0, 0, np.rint(TIMES_S * 1e9), maxReturns=1)


def crowded_stage(movers=300):
    """Returns a stage with boxes that move behind the lidar, each with key times of its own."""
    stage = new_stage()
    for number in range(movers):
        turn_s = 0.01 + number * 1e-4
        add_box(stage, f"/World/Box{number}", {0: (-9, number, 0), turn_s: (-8, number, 0), 1: (-9, number, 1)}, 0.5)
    return stage


def vibration(keys, duration_s=0.1):
    """Returns the times and the offsets of keys that swing 20 mm each way."""
    return np.linspace(0, duration_s, keys), 0.02 * (-1) ** np.arange(keys)


def along_x(times_s, xs):
    return {time: (x, 0, 0) for time, x in zip(times_s, xs, strict=True)}


def assert_ranges(simulation, expected):
    np.testing.assert_allclose(ranges(scan(simulation)), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("movers", [0, 300])
def test_a_vibrating_wall_is_exact_whatever_else_moves(device, movers, caplog):
    stage, (times_s, offsets) = crowded_stage(movers), vibration(21)
    add_sheet(stage, WALL, along_x(times_s, 10 + offsets))
    assert_ranges(start(stage, FORWARD, device), 10 + np.interp(TIMES_S, times_s, offsets))
    assert not caplog.messages


def test_a_wall_vibrates_with_the_parent_that_carries_it(device):
    stage, (times_s, offsets) = crowded_stage(), vibration(21)
    add_xform(stage, "/World/Cart", along_x(times_s, offsets))
    add_xform(stage, "/World/Cart/Mast", (4, 0, 0))
    add_sheet(stage, "/World/Cart/Mast/Wall", {0: (6, 0, 0), 1: (16, 0, 0)})
    assert_ranges(start(stage, FORWARD, device), 10 + 10 * TIMES_S + np.interp(TIMES_S, times_s, offsets))


def test_every_teleport_within_a_scan_is_a_jump(device):
    stage = crowded_stage()
    add_sheet(stage, WALL, (10, 0, 0))
    simulation = start(stage, FORWARD, device)
    jumps_ns, distances_m = np.arange(1, 10) * 10**7, 4.0 + 8 * (np.arange(9) % 2)
    for time_ns, distance_m in zip(jumps_ns.tolist(), distances_m, strict=True):
        simulation.set_pose(WALL, (distance_m, 0, 0), UPRIGHT, time_ns=time_ns, teleport=True)
    jumps_made = jumps_ns.searchsorted(TIMES_S * 1e9, "right")
    assert_ranges(simulation, np.where(jumps_made, distances_m[jumps_made - 1], 10))


def test_each_new_loop_within_a_scan_is_a_jump(device):
    stage = crowded_stage()
    stage.GetRootLayer().customLayerData = {"wpm:loop": True}
    stage.SetStartTimeCode(0)
    stage.SetEndTimeCode(0.0125)
    add_sheet(stage, WALL, {0: (10, 0, 0), 0.0125: (10.25, 0, 0)})
    assert_ranges(start(stage, FORWARD, device), 10 + 20 * (TIMES_S % 0.0125))


def test_a_fast_turn_among_many_keys_stays_on_its_arc(device):
    """The wall rides 30 m from the axis that it swings about, 40 degrees each way."""
    stage, times_s, yaws_deg = crowded_stage(), np.linspace(0, 0.1, 6), 40 * (-1) ** np.arange(6)
    add_xform(stage, "/World/Arm", (-20, 0, 0), {t: (0, 0, yaw) for t, yaw in zip(times_s, yaws_deg, strict=True)})
    add_sheet(stage, "/World/Arm/Wall", (30, 0, 0), (60, 1))
    expected = 30 / np.cos(np.radians(np.interp(TIMES_S, times_s, yaws_deg))) - 20
    assert_ranges(start(stage, FORWARD, device), expected)


def test_a_growing_box_grows_steadily_within_a_scan(device):
    stage = new_stage()
    place(add_box(stage, WALL, (10, 0, 0), 1), (10, 0, 0), scale={0: (1, 1, 1), 0.1: (3, 1, 1)})
    assert_ranges(start(stage, FORWARD, device), 9.5 - 10 * TIMES_S)


def test_motion_with_too_many_keys_is_warned_of_once_and_harms_no_other(device, caplog):
    stage, (times_s, offsets) = new_stage(), vibration(21)
    add_sheet(stage, WALL, along_x(times_s, 10 + offsets))
    many_times_s, many_offsets = vibration(10_001, 0.2)
    add_box(stage, "/World/Buzzer", along_x(many_times_s, many_offsets - 5), 1)
    simulation = start(stage, FORWARD, device)
    assert_ranges(simulation, 10 + np.interp(TIMES_S, times_s, offsets))
    scan(simulation)
    (message,) = caplog.messages
    assert message.startswith("/World/Buzzer: readings may be more than 0.1 mm off")


def test_a_turn_too_fast_to_follow_is_warned_of(device, caplog):
    stage = new_stage()
    add_sheet(stage, WALL, (10, 0, 0), (1e4, 1e4), rotation={0: (0, 0, 0), 0.1: (170, 0, 0)})
    assert_ranges(start(stage, FORWARD, device), np.full(len(TIMES_S), 10))
    (message,) = caplog.messages
    assert message.startswith(f"{WALL}: readings may be more than 0.1 mm off")


def add_sail(stage, path, x, times_s, offsets):
    points = add_sheet(stage, path, (x, 0, 0), (4, 4)).GetAttribute("points")
    rest = np.array(points.Get())
    for time_s, offset in zip(times_s, offsets, strict=True):
        points.Set(rest + np.float32([offset, 0, 0]), time_s)


def test_a_deforming_mesh_passes_through_every_key(device, caplog):
    """The second scan needs more room for shapes than the first, and the still wall must survive that."""
    stage, (times_s, offsets) = new_stage(), vibration(41)
    add_sail(stage, "/World/Behind", -5, *vibration(13, 0.3))
    add_sail(stage, "/World/Sail", 5, 0.1 + times_s, offsets)
    add_sheet(stage, WALL, (0, 7, 0), (2, 2), rotation=(0, 0, 90))
    values = flash([*np.zeros(len(TIMES_S)), 90], 0, np.rint([*TIMES_S * 1e9, 99_999_000]), maxReturns=1)
    simulation = start(stage, values, device)
    for start_s in (0, 0.1, 0.2):
        assert_ranges(simulation, [*(5 + np.interp(start_s + TIMES_S, 0.1 + times_s, offsets)), 7])
    assert not caplog.messages


def test_a_mesh_with_too_many_shapes_is_warned_of_once(device, caplog):
    stage = new_stage()
    add_sail(stage, "/World/Sail", 5, *vibration(601, 0.2))
    for frame in start(stage, FORWARD, device).step(0.2):
        np.testing.assert_allclose(ranges(frame), np.full(len(TIMES_S), 5), rtol=0, atol=0.0201)
    (message,) = caplog.messages
    assert message.startswith("/World/Sail: readings may be more than 0.1 mm off")
