"""Reads USD into plain data. No other package imports `pxr`."""

from wpm_ros.usd.reader import read_scene
from wpm_ros.usd.stage.stage import SceneSource, open_stage

__all__ = ["SceneSource", "open_stage", "read_scene"]
