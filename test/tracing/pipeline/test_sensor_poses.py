"""A sensor's own motion during a scan, seen in the ranges that it measures."""

import numpy as np

from lidars import flash, ranges, scan, start
from stages import add_sheet, add_xform, new_stage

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
