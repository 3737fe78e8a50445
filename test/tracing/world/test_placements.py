"""What the world keeps from one capture to the next."""

import numpy as np

from casting import Caster
from lidars import add_lidar, flash, ranges
from stages import add_sheet, new_stage
from wpm_ros import Simulation
from wpm_ros.tracing.world import world

UPRIGHT = (0, 0, 0, 1)


def test_a_corrected_pose_is_seen_when_the_same_window_is_traced_again(device):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (5, 0, 0))
    caster = Caster(stage, device)
    for distance_m in (6, 7):
        caster.motion.drive(caster.motion.node("/World/Wall"), 0, (distance_m, 0, 0), UPRIGHT)
        assert caster.cast(np.zeros(3), [(1, 0, 0)], window_s=(0, 0.1)).tolist() == [distance_m]


def test_sensors_far_apart_share_one_set_of_placements(device, monkeypatch):
    built, build = [], world.Placements
    monkeypatch.setattr(world, "Placements", lambda *arguments: built.append(arguments) or build(*arguments))
    stage, sites = new_stage(), [*(300 * np.arange(8) + 0.1234), 5e6 + 0.1234]
    for number, x in enumerate(sites):
        add_sheet(stage, f"/World/Wall{number}", {0: (x + 5, 0, 0), 1: (x + 5 + number % 2, 0, 0)})
        add_lidar(stage, flash(), f"/World/Lidar{number}", position=(x, 0, 0))

    frames = Simulation(stage, device=device).step(0.2)

    assert len(frames) == 2 * len(sites)
    for frame in frames:
        speed_mps = int(frame.sensor[-1]) % 2
        np.testing.assert_allclose(ranges(frame), [5 + speed_mps * frame.start_ns / 1e9], rtol=0, atol=1e-4)
    assert len(built) == 1
