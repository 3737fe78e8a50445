"""Samples motion at enough times within a capture that kernels may interpolate it linearly."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion

TOLERANCE_M = 1e-4
MAX_SEGMENTS = 512
LONGEST_JUMP_S = 1.5e-9
"""Keys that are no farther apart than this are the two sides of a jump."""

_SHARED_KEY_BUDGET = 1024
"""Nodes share their key times while nodes x times stays below this. Past it they share an even grid."""
_FEWEST_EVEN_SEGMENTS = 4


@dataclass(frozen=True, eq=False)
class Keyframes:
    """Keyframes are the transforms of some nodes during a window.

    Node i has `counts[i]` entries from `firsts[i]` on. Two entries that are 1 ns apart are a jump.
    """

    firsts: NDArray[np.int32]
    counts: NDArray[np.int32]
    times_s: NDArray[np.float64]
    """Times are counted from the start of the window."""
    matrices: NDArray[np.float64]
    """These take the node to the world, less the origin."""

    @property
    def lasts(self) -> NDArray[np.int32]:
        """The last entry of each node."""
        return self.firsts + self.counts - 1


def sample(
    motion: Motion,
    nodes: NDArray[np.int32],
    radii: NDArray[np.float64],
    window_ns: tuple[int, int],
    origin: NDArray[np.float64],
) -> Keyframes:
    """Samples nodes so that points within `radii` of each stay within TOLERANCE_M of their path."""
    start_ns, end_ns = window_ns
    keys_ns, jumps_ns = motion.keys_and_jumps(nodes, start_ns, end_ns)
    most = min(max(_SHARED_KEY_BUDGET // len(nodes), _FEWEST_EVEN_SEGMENTS), MAX_SEGMENTS // 2)
    if len(keys_ns) > most:
        keys_ns = _subdivided(np.array(window_ns), most // 2 if most > 2 * _FEWEST_EVEN_SEGMENTS else most)
    coarse_ns = np.unique(np.concatenate([window_ns, keys_ns, jumps_ns[:most], jumps_ns[:most] - 1]))
    halves_ns = _subdivided(coarse_ns, 2)
    matrices = motion.matrices(nodes, halves_ns)

    sag = np.abs(matrices[:, 1::2, :3] - (matrices[:, :-1:2, :3] + matrices[:, 2::2, :3]) / 2)
    sag = sag[:, np.diff(coarse_ns) > 1].max(1, initial=0)
    errors_m = np.linalg.norm(sag[..., 3], axis=1) + radii * np.linalg.norm(sag[..., :3], axis=(1, 2))
    # The error of a chord falls with the square of its length.
    halvings = np.ceil(np.log2(np.maximum(errors_m / TOLERANCE_M, 1)) / 2).astype(int)
    halvings = np.minimum(halvings, max(int(np.log2(MAX_SEGMENTS / len(coarse_ns))), 1))
    halvings[(matrices == matrices[:, :1]).all((1, 2, 3))] = -1

    firsts, counts = np.empty((2, len(nodes)), np.int32)
    all_times, all_matrices, total = [], [], 0
    for level in np.unique(halvings):
        rows = np.flatnonzero(halvings == level)
        if level > 1:
            times_ns = np.unique(_subdivided(coarse_ns, 2**level))
            sampled = motion.matrices(nodes[rows], times_ns)
        else:
            columns = np.unique(halves_ns, return_index=True)[1] if level == 1 else slice(0, 1 if level else None, 2)
            times_ns, sampled = halves_ns[columns], matrices[rows][:, columns]
        firsts[rows], counts[rows] = total + np.arange(len(rows)) * len(times_ns), len(times_ns)
        total += len(rows) * len(times_ns)
        all_times.append(np.tile((times_ns - start_ns) / NS_PER_S, len(rows)))
        all_matrices.append(sampled.reshape(-1, 4, 4))
    keyframes = Keyframes(firsts, counts, np.concatenate(all_times), np.concatenate(all_matrices))
    keyframes.matrices[:, :3, 3] -= origin
    return keyframes


def _subdivided(times_ns: NDArray[np.int64], parts: int) -> NDArray[np.int64]:
    inner = times_ns[:-1, None] + np.diff(times_ns)[:, None] * np.arange(parts) // parts
    return np.append(inner, times_ns[-1])
