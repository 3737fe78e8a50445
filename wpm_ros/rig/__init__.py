"""Rigs: short YAML files that add sensors to a scene without editing its USD."""

from wpm_ros.rig.mounting import apply_rig

__all__ = ["apply_rig"]
