"""A lidar sees nothing in its blocked sectors."""

import pytest

from driver_kit import add_fan
from stages import wall_stage
from wpm_ros import ConfigError, Simulation

LIDAR = "/World/Lidar"


def test_beams_in_a_sector_are_gone_and_no_scan_is(device):
    stage = wall_stage(None)
    add_fan(stage, LIDAR, elementsCoordsType="CARTESIAN")
    with Simulation(stage, device=device, strict=True) as sim:
        sim.step(0.05)
        # The beams meet the wall 3.6 and 1.8 m to either side, and straight ahead.
        cases = [((), [-4, -2, 0, 2, 4]), ((5, 20), [-4, -2, 0]), ((15, -15), [-2, 0, 2]), ((-180, 180), [])]
        for sectors, left_m in cases:
            sim.update(LIDAR, {"blocked_sectors": sectors})
            (frame,) = sim.step(0.1)
            assert sorted(frame["Coordinates"].reshape(-1, 3)[:, 1].round()) == left_m
        with pytest.raises(ConfigError, match=r"blocked_sectors: .*pairs"):
            sim.update(LIDAR, {"blocked_sectors": [10]})
