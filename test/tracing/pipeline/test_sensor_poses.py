"""A sensor's own motion during a scan, seen in the ranges that it measures."""

import numpy as np
import pytest

from generic_recipes import add_generic, recipe
from lidars import add_lidar, flash, ranges, scan, start
from stages import add_box, add_ground, add_product, add_sheet, add_xform, new_stage
from wpm_ros import Simulation

TIMES_S = np.linspace(0, 0.099, 397)
"""When the rays of `FORWARD` are fired."""
FORWARD = flash(0, 0, np.rint(TIMES_S * 1e9))


def test_a_yaw_through_180_degrees_takes_the_short_way_round(device):
    """A quaternion with w >= 0 changes sign there, and blending across the change would swing the ray aside."""
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (-10, 0, 0))
    add_xform(stage, "/World/Robot", rotation={0: (0, 0, 171), 0.1: (0, 0, 191)})
    frame = scan(start(stage, FORWARD, device, path="/World/Robot/Lidar"))
    np.testing.assert_allclose(ranges(frame), 10 / np.cos(np.radians(200 * TIMES_S - 9)), rtol=0, atol=1e-4)


def test_a_sensor_that_shakes_at_5_khz_is_followed(device):
    stage, key_times_s = new_stage(), np.arange(1001) * 1e-4
    shifts = 0.01 * (-1) ** np.arange(1001)
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    add_xform(stage, "/World/Robot", {time: (shift, 0, 0) for time, shift in zip(key_times_s, shifts, strict=True)})
    frame = scan(start(stage, FORWARD, device, path="/World/Robot/Lidar"))
    np.testing.assert_allclose(ranges(frame), 10 - np.interp(TIMES_S, key_times_s, shifts), rtol=0, atol=1e-4)


def test_a_sensor_that_jumps_100_km_within_a_scan_is_warned_of_once(device, caplog):
    stage = new_stage()
    add_xform(stage, "/World/Robot")
    simulation = start(stage, FORWARD, device, path="/World/Robot/Lidar")
    simulation.set_pose("/World/Robot", (1e5, 0, 0), (0, 0, 0, 1), time_ns=10**8, teleport=True)
    simulation.step(0.2)
    assert not caplog.messages, "a jump between scans loses nothing"
    for position, time_ns in (((0, 0, 0), 25 * 10**7), ((1e5, 0, 0), 35 * 10**7)):
        simulation.set_pose("/World/Robot", position, (0, 0, 0, 1), time_ns=time_ns, teleport=True)
        simulation.step(0.1)
    (message,) = caplog.messages
    assert message.startswith("/World/Robot/Lidar: readings may be more than 0.1 mm off")


SITES = np.array([(0.1234, 0, 0), (3.3, 7, 0), (100_000.1234, 0, 0), (-3e6 + 0.0321, 4e6, 0), (0.5, 14, 0)])
GAPS_M = 5.0123 + np.arange(len(SITES))


def stage_with_a_wall_at_each_site():
    stage = new_stage()
    for number, (site, gap_m) in enumerate(zip(SITES, GAPS_M, strict=True)):
        add_sheet(stage, f"/World/Wall{number}", site + np.array([gap_m, 0, 0]), (1, 1))
    return stage


@pytest.mark.parametrize("compensated", [False, True])
def test_a_lidars_tiles_keep_their_precision_far_apart(device, compensated):
    stage, paths = stage_with_a_wall_at_each_site(), [f"/World/Tile{number}" for number in range(len(SITES))]
    for path, site in zip(paths, SITES, strict=True):
        add_lidar(stage, flash(outputMotionCompensationState=compensated), path, position=site)
    add_product(stage, paths, "GenericModelOutput")
    (frame,) = Simulation(stage, device=device).step(0.1)
    np.testing.assert_allclose(ranges(frame), GAPS_M, rtol=0, atol=1e-4)


def test_a_generic_sensors_tiles_keep_their_precision_far_apart(device):
    stage, paths = stage_with_a_wall_at_each_site(), [f"/World/Tile{number}" for number in range(len(SITES))]
    for path, site in zip(paths, SITES, strict=True):
        add_generic(stage, recipe(), path, position=site)
    add_product(stage, paths, "Contributions")
    frame = Simulation(stage, device=device).step(0.1)[0]
    np.testing.assert_allclose(frame["RoundTripDistanceM"].ravel() / 2, GAPS_M, rtol=0, atol=1e-4)
    np.testing.assert_allclose(frame["HitPosWorld"].reshape(-1, 3)[:, 0], SITES[:, 0] + GAPS_M, rtol=2e-7)


def add_floor(stage, kind):
    if kind == "sheet":
        add_ground(stage)
    elif kind == "slab":
        add_box(stage, "/World/Floor", (0, 0, -0.05), (40, 40, 0.1))
    else:
        for x, y in np.ndindex(7, 8):
            add_box(stage, f"/World/Paving{x}_{y}", (x - 0.5, y - 3.5, -0.05), (1, 1, 0.1))


@pytest.mark.parametrize("floor", ["sheet", "slab", "paving"])
def test_a_scanner_in_the_floors_plane_sees_the_wall_that_stands_on_it(device, floor):
    stage, azimuths = new_stage(), np.linspace(-30, 30, 200)
    add_floor(stage, floor)
    add_box(stage, "/World/Wall", (5.5, 0, 1), (1, 20, 2))
    simulation = start(stage, flash(azimuths, maxReturns=1), device, position=(0.3, 0.2, 0))
    for _ in range(2):
        np.testing.assert_allclose(ranges(scan(simulation)), 4.7 / np.cos(np.radians(azimuths)), rtol=0, atol=1e-4)


def test_a_sheet_seen_exactly_edge_on_hides_nothing(device):
    stage, azimuths = new_stage(), np.linspace(-30, 30, 200)
    add_xform(stage, "/World/Ramp", rotation=(5, 10, 33))
    add_sheet(stage, "/World/Ramp/Shelf", (3, 0, 0), (20, 2), rotation=(0, 90, 0))
    add_sheet(stage, "/World/Ramp/Wall", (5, 0, 0))
    frame = scan(start(stage, flash(azimuths, maxReturns=1), device, path="/World/Ramp/Lidar"))
    np.testing.assert_allclose(ranges(frame), 5 / np.cos(np.radians(azimuths)), rtol=0, atol=1e-4)
