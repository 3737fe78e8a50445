"""What the world keeps from one capture to the next."""

import numpy as np

from casting import Caster
from stages import add_sheet, new_stage

UPRIGHT = (0, 0, 0, 1)


def test_a_corrected_pose_is_seen_when_the_same_window_is_traced_again(device):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (5, 0, 0))
    caster = Caster(stage, device)
    for distance_m in (6, 7):
        caster.motion.drive(caster.motion.node("/World/Wall"), 0, (distance_m, 0, 0), UPRIGHT)
        assert caster.cast(np.zeros(3), [(1, 0, 0)], window_s=(0, 0.1)).tolist() == [distance_m]
