"""The one writer, which turns the description of a world or a robot into an in-memory USD layer."""

from wpm_ros.importing.writer.models import WrittenModel
from wpm_ros.importing.writer.world import Written, write_robot, write_world

__all__ = ["Written", "WrittenModel", "write_robot", "write_world"]
