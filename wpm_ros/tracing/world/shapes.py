"""The shapes that a deforming mesh takes during a capture."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.data import Deformation
from wpm_ros.scene.playback import Playback


class Shapes:
    """These are one deforming mesh's points over time, relative to `origin`. `corners` are its triangles."""

    def __init__(
        self, deformation: Deformation, playback: Playback, origin: NDArray[np.float64], corners: NDArray[np.int32]
    ) -> None:
        self._deformation, self._playback, self._origin = deformation, playback, origin
        self.corners = corners
        self._key_points: dict[int, NDArray[np.float32]] = {}
        """The points of the keys that the last window used. Skinning is slow, and the next window shares some."""

    def key_times(self, start_ns: int, end_ns: int) -> NDArray[np.int64]:
        """Returns the times between which the points move straight: a window's ends, and the keys inside it."""
        keys_ns = self._playback.passes(self._deformation.times_ns, start_ns, end_ns)
        jumps_ns = keys_ns[1:][keys_ns[1:] == keys_ns[:-1]]
        return np.unique(np.concatenate([(start_ns, end_ns), keys_ns, jumps_ns - 1]))

    def points(self, times_ns: NDArray[np.int64]) -> NDArray[np.float32]:
        """Returns the [times, vertices, 3] points."""
        keys_ns = self._deformation.times_ns
        stage_ns = self._playback.stage_times(times_ns)
        following = keys_ns.searchsorted(stage_ns, "right")
        befores, afters = np.maximum(following - 1, 0), np.minimum(following, len(keys_ns) - 1)
        self._key_points = {key: self._points_of_key(key) for key in np.union1d(befores, afters).tolist()}

        spans_ns = keys_ns[afters] - keys_ns[befores]
        shares = np.where(spans_ns > 0, (stage_ns - keys_ns[befores]) / np.maximum(spans_ns, 1), 0).astype(np.float32)
        starts = np.array([self._key_points[key] for key in befores])
        ends = np.array([self._key_points[key] for key in afters])
        return starts + shares[:, None, None] * (ends - starts)

    def _points_of_key(self, key: int) -> NDArray[np.float32]:
        if key in self._key_points:
            return self._key_points[key]
        return rebased(self._deformation.points_at(key), self._origin)


def rebased(points: NDArray[np.float32], origin: NDArray[np.float64]) -> NDArray[np.float32]:
    """Returns the points relative to `origin`."""
    return (points - origin).astype(np.float32) if origin.any() else points
