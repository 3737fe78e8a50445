"""Reads USD into plain data. No other package imports `pxr`."""

from wpm_ros.usd.reader import read_scene
from wpm_ros.usd.stage.stage import SceneSource, has_other_formats, open_stage

__all__ = ["SceneSource", "has_other_formats", "open_stage", "read_scene"]
