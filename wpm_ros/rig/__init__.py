"""Rigs: short YAML files that add sensors to a scene without editing its USD."""

from wpm_ros.rig.mounting import MountedRig, apply_rig

__all__ = ["MountedRig", "apply_rig"]
