"""A scene on one device, shared by all its sensors."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.tracing.device import pick_device
from wpm_ros.tracing.world.geometry import Geometry
from wpm_ros.tracing.world.placements import Placements
from wpm_ros.tracing.world.tables import SurfaceTables

_KEPT_ORIGINS = 4


class World:
    """Nothing is built until the first `view`. Only one capture is traced at a time."""

    def __init__(self, scene: Scene, motion: Motion, device: str) -> None:
        self.scene, self.motion = scene, motion
        self.device = pick_device(device)
        self.tables = SurfaceTables(scene, self.device)
        threads = thread_count()
        self.worker_count = 1 if self.device.is_cuda else threads
        """An upper bound on `Batch.worker`, plus one."""
        self.workers = ThreadPoolExecutor(threads, "wpm-trace")
        self.device_lock: AbstractContextManager[Any] = threading.RLock() if self.device.is_cuda else nullcontext()
        """Held to trace and to allocate, since CUDA would record another thread's work into a graph."""
        self._geometry: Geometry | None = None
        self._placements: dict[bytes, Placements] = {}

    def view(self, start_ns: int, end_ns: int, origin: NDArray[np.float64]) -> Any:
        """The `SceneView` of a window, valid until the next call."""
        self._geometry = self._geometry or Geometry(self.scene, self.device, self.workers)
        placements = self._placements.pop(origin.tobytes(), None)
        if placements is None or placements.anchoring is not self.motion.anchoring:
            placements = Placements(self.scene, self.motion, self._geometry, self.device, origin)
        self._placements = dict([*self._placements.items(), (origin.tobytes(), placements)][-_KEPT_ORIGINS:])
        placements.update(start_ns, end_ns)
        return placements.view

    def close(self) -> None:
        self.workers.shutdown()
        self._geometry, self._placements = None, {}


def thread_count() -> int:
    setting = os.environ.get("WPM_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0))
    if not setting.isdecimal() or int(setting) < 1:
        raise ConfigError(f"WPM_THREADS: should be a whole number from 1, not {setting!r}")
    return int(setting)
