"""What the GPU's traversal does in code of its own, apart from the CPU's packets."""

import pytest

from lidars import add_lidar, flash, ranges
from stages import add_sheet, new_stage
from wpm_ros import Simulation


@pytest.mark.parametrize("position", [(2, 0, 0), {0: (2, 0, 0), 1: (2, 1, 0)}], ids=["still", "moving"])
def test_rays_pass_through_ignored_prims_and_no_others(device, position):
    stage = new_stage()
    add_sheet(stage, "/World/Cover", position)
    add_sheet(stage, "/World/Wall", (5, 0, 0))
    add_lidar(stage, flash(ignore_prims=["/World/Cover"]), "/World/IgnoresCover")
    add_lidar(stage, flash(ignore_prims=["/World/Wall"]), "/World/IgnoresWall")
    with Simulation(stage, device=device) as simulation:
        assert [ranges(frame)[0] for frame in simulation.step(0.1)] == pytest.approx([5, 2], abs=1e-4)
