"""A scene on one device."""

import threading

from wpm_ros.motion import Motion
from wpm_ros.scene import Scene


class World:
    def __init__(self, scene: Scene, motion: Motion, device: str) -> None:
        self.scene, self.motion = scene, motion
        self.device_lock = threading.RLock()

    def close(self) -> None:
        """Stops the worker threads."""
