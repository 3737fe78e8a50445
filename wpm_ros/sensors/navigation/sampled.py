"""What the IMU, magnetometer, barometer and GPS share: small samples at a high rate, computed in batches."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.frame import Frame
from wpm_ros.core.noise import sample_normals
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S, Timing
from wpm_ros.scene.motion import Anchoring
from wpm_ros.sensors.base.model import Capture, Model
from wpm_ros.sensors.navigation.kinematics import Differentiator, Kinematics, Times
from wpm_ros.sensors.vehicle.configs import MountedConfig

ConfigT = TypeVar("ConfigT", bound=MountedConfig)

_BATCH, _DRIVEN_BATCH = 256, 32
"""The most samples, and cells of the smoothing grid, in a batch. Poses from outside soon outdate a long one."""
_SPARE_CELLS = 4
"""A driven sensor waits this much longer than it must, so that a batch serves several samples."""


@dataclass(frozen=True, eq=False)
class _Batch:
    """The noise-free values of consecutive samples, with the state of the motion that they came from."""

    first_index: int
    rows: Floats
    anchoring: Anchoring
    revision: int
    settled_ns: float
    """Poses that arrive later change no sample up to this time."""


class SampledSensor(Model[ConfigT]):
    """The base of the sensors that cast no rays and deliver many small samples.

    A subclass gives the noise-free values of many samples at once, and turns those of one sample into channels.
    """

    uses_device = False
    noise_count: ClassVar[int]
    """How many normal deviates `channels` takes."""
    differentiator: Differentiator | None = None
    """Set by the sensors that measure rates."""
    _batch: _Batch | None = None

    @abstractmethod
    def truths_of(self, state: Kinematics) -> Floats:
        """Returns the [times, values] noise-free readings. A row depends on its own row of `state` alone."""

    @abstractmethod
    def channels(self, truth: Floats, deviates: list[float]) -> dict[str, NDArray[Any]]:
        """Adds noise to one row of `truths`, and returns it as new arrays in SI units."""

    def truths(self, times_ns: Times) -> Floats:
        """Returns the noise-free readings at some times. A sensor with no differentiator is given only poses."""
        if self.differentiator:
            return self.truths_of(self.differentiator.at(times_ns))
        unknown = np.full((len(times_ns), 3), np.nan)
        return self.truths_of(Kinematics(self.poses(times_ns)[0], unknown, unknown, unknown))

    def read(self, capture: Capture, state: Kinematics) -> Frame:
        """Returns a sample for one row of motion that the caller knows, as an autopilot needs it within a tick."""
        return self._frame(capture, self.truths_of(state)[0])

    def timing(self) -> Timing:
        return self._timing

    @cached_property
    def _timing(self) -> Timing:
        smoother = self.differentiator
        lookahead_ns = smoother.reach_ns + _SPARE_CELLS * smoother.cell_ns if smoother else 0
        return Timing(self.config.rate_hz, instant=True, lookahead_ns=lookahead_ns)

    def trace(self, capture: Capture) -> Frame:
        batch, motion = self._batch, self.world.motion
        if not (
            batch
            and 0 <= capture.index - batch.first_index < len(batch.rows)
            and batch.anchoring is motion.anchoring
            and (batch.revision == motion.revision or capture.end_ns <= batch.settled_ns)
        ):
            batch = self._batch = self._compute_from(capture)
        # Rounding can leave a zero of either sign, depending on where the batch began.
        return self._frame(capture, batch.rows[capture.index - batch.first_index] + 0.0)

    def _frame(self, capture: Capture, truth: Floats) -> Frame:
        channels = self.channels(truth, sample_normals(capture.random_key, capture.index, self.noise_count))
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, {}, channels)

    def _compute_from(self, capture: Capture) -> _Batch:
        motion, timing, smoother = self.world.motion, self.timing(), self.differentiator
        anchoring, revision, known_ns = motion.anchoring, motion.revision, motion.known_until_ns(self.nodes[0])
        count, cells, settled_ns = _BATCH, _BATCH, float("inf")
        if known_ns is not None and smoother and motion.knows_velocity(self.nodes[0]):
            # The batch ends with the poses. Those ahead of the clock may yet be replaced.
            count = min(count, max(timing.index_at(known_ns) - capture.index, 1))
            settled_ns = capture.end_ns
        elif known_ns is not None:
            count = cells = _DRIVEN_BATCH
            # A window stops just short of its reach, while the pose at a sample's own time may yet be replaced.
            settled_ns = min(known_ns, capture.end_ns + timing.lookahead_ns) - (smoother.reach_ns if smoother else 1)
        if smoother:
            count = min(count, 1 + int(cells * smoother.cell_ns * timing.rate / NS_PER_S))
        times_ns = np.array([timing.start_ns(capture.index + 1 + ahead) for ahead in range(count)])
        return _Batch(capture.index, self.truths(times_ns), anchoring, revision, settled_ns)
