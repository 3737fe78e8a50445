"""Runs a lidar preset in a test's stage."""

import stages
from lidars import LIDAR
from wpm_ros import Simulation
from wpm_ros.core.resources import resource_path
from wpm_ros.sensors.lidar.profile.config import LidarConfig


def add_preset(stage, name, height_m=0.0, **values):
    """Puts a preset at `LIDAR`, level and facing +X."""
    lidar = stage.DefinePrim(LIDAR)
    lidar.GetReferences().AddReference(str(resource_path("presets", f"{name}.usda")))
    return stages.author(stages.place(lidar, (0, 0, height_m), stages.FACING_X), LidarConfig, values)


def preset_scan(stage, name, height_m=0.0, device="cpu", **values):
    """Returns a preset's first scan."""
    add_preset(stage, name, height_m, **values)
    with Simulation(stage, device=device, strict=True) as simulation:
        return simulation.step(0.1)[0]
