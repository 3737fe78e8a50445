"""Solid bases against walls, ramps, edges and each other."""

import numpy as np
import pytest

from solid_worlds import BASE, base, floor, simulate, wall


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
