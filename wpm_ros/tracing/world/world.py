"""A scene on one device, shared by all its sensors."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.scene.data import Scene
from wpm_ros.scene.edits import SceneEdits
from wpm_ros.scene.motion import Motion
from wpm_ros.tracing.device import allocating, device_lock
from wpm_ros.tracing.device_choice import pick_device
from wpm_ros.tracing.types import SceneView
from wpm_ros.tracing.weather.environment import Environment
from wpm_ros.tracing.world.geometry import Geometry
from wpm_ros.tracing.world.painting import Painting, Purpose
from wpm_ros.tracing.world.placements import Placements
from wpm_ros.tracing.world.precision import PrecisionWarnings
from wpm_ros.tracing.world.tables import SurfaceTables


class World:
    """A world is a scene on one device, with the threads that trace it.

    Nothing is built until the first `upload` or `view`. Only one capture is traced at a time.
    """

    def __init__(self, scene: Scene, motion: Motion, device: str) -> None:
        self.scene, self.motion = scene, motion
        self.device = pick_device(device)
        self.edits = SceneEdits(scene, motion)
        self.environment = Environment(scene)
        self.tables = SurfaceTables(scene, self.edits, self.device, self.environment)
        self.warnings = PrecisionWarnings(motion)
        threads = thread_count()
        self.worker_count = 1 if self.device.is_cuda else threads
        """The most workers that a phase has. `Batch.worker` is always less than this."""
        self.workers = ThreadPoolExecutor(threads, "wpm-trace")
        self.device_lock = device_lock(self.device)
        """Hold this to trace and to allocate, since CUDA would record another thread's work into a graph."""
        self._geometry: Geometry | None = None
        self._placements: Placements | None = None
        self._paintings: dict[Purpose, Painting] = {}
        self._painting_lock = threading.Lock()

    def painting(self, purpose: Purpose) -> Painting:
        """Returns the scene's colours or its holes, whose images are read when a sensor first asks for them."""
        with self.device_lock, self._painting_lock:
            if purpose not in self._paintings:
                self._paintings[purpose] = Painting(self.scene, self.edits, self.tables, self.device, purpose)
            return self._paintings[purpose]

    def upload(self) -> Geometry:
        """Puts the meshes on the device, unless they are there. Raises SceneError if they do not fit."""
        if self._geometry is None:
            with self._allocating_scene():
                self._geometry = Geometry(self.scene, self.device, self.workers, self.warnings)
        return self._geometry

    def view(self, start_ns: int, end_ns: int, origin: NDArray[np.float64]) -> SceneView:
        """Returns the scene during a window, relative to `origin`. The view is valid until the next call."""
        geometry = self.upload()
        if self._placements is None or not self._placements.can_follow():
            self._placements = None  # This frees the old arrays before the new ones are allocated.
            with self._allocating_scene():
                self._placements = Placements(self.scene, self.motion, self.edits, geometry, self.tables, self.warnings)
        self._placements.update(start_ns, end_ns)
        self._placements.move_origin(origin)
        return self._placements.view

    def move_origin(self, origin: NDArray[np.float64]) -> None:
        """Makes the last view relative to another point. It rebuilds nothing."""
        assert self._placements is not None
        self._placements.move_origin(origin)

    def close(self) -> None:
        """Stops the threads and frees the scene's arrays."""
        self.workers.shutdown()
        self._geometry, self._placements = None, None
        self._paintings.clear()
        self.tables.close()
        self.edits.listeners.clear()

    @contextmanager
    def _allocating_scene(self) -> Iterator[None]:
        try:
            with allocating(self.device):
                yield
        except MemoryError as error:
            advice = "Simplify it, or use device cpu." if self.device.is_cuda else "Simplify it."
            raise SceneError(f"{self.scene.source}: the scene does not fit: {error}. {advice}") from error


def thread_count() -> int:
    """Returns the number of tracing threads: WPM_THREADS, or else one for each core that the process may use."""
    setting = os.environ.get("WPM_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0))
    if not setting.isdecimal() or int(setting) < 1:
        raise ConfigError(f"WPM_THREADS: should be a whole number from 1, not {setting!r}")
    return int(setting)
