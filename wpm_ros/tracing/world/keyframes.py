"""Samples motion at enough times within a capture that kernels may interpolate it linearly.

While there are few keys, all nodes are sampled at the same times, which is quickest. Otherwise each node is sampled
at its own keys and wherever its path bends, so that its precision does not depend on what else moves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion
from wpm_ros.tracing.world.precision import TOLERANCE_M, PrecisionWarnings, common_limit

MAX_KEYS = 4096
"""The most keys that one node has in a capture."""
KEY_BUDGET = 2**22
"""The most keys, beyond `_GUARANTEED_KEYS` each, that all instances together have when sampled at their own times."""
LONGEST_JUMP_S = 1.5e-9
"""Keys that are no farther apart than this are the two sides of a jump."""

_GUARANTEED_KEYS = 16
_SAMPLING_COST = 4
"""Sampling one key of a node takes about the memory of this many keys of an instance."""
_MOST_SHARED_KEYS = 1024
"""Nodes share their times while nodes x keys is at most this, or while there are only `_FEW_KEYS`."""
_FEW_KEYS = 4
_MOST_SHARED_SEGMENTS = 512
_TOO_MANY_KEYS = (
    "its motion needs more keys in one capture than there is room for. "
    "Give it fewer time samples or a slower turn, or shorten the capture"
)


@dataclass(frozen=True, eq=False)
class Keyframes:
    """Keyframes are the transforms of some nodes during a window.

    Node i has `counts[i]` entries from `firsts[i]` on. Two entries that are 1 ns apart are a jump.
    """

    firsts: NDArray[np.int32]
    counts: NDArray[np.int32]
    times_s: Floats
    """Times are counted from the start of the window."""
    matrices: Floats
    """These take the node to the world."""

    @property
    def lasts(self) -> NDArray[np.int32]:
        """The last entry of each node."""
        return self.firsts + self.counts - 1


@dataclass(frozen=True, eq=False)
class _Samples:
    """These are the times and the transforms of the nodes numbered `rows`, one node after another."""

    rows: NDArray[np.intp]
    counts: NDArray[np.intp]
    times_ns: NDArray[np.int64]
    matrices: Floats


class Sampler:
    """A sampler makes the keyframes of some nodes. `loads` is the number of instances that each node carries."""

    def __init__(
        self, motion: Motion, nodes: NDArray[np.int32], loads: NDArray[np.intp], warnings: PrecisionWarnings
    ) -> None:
        self._motion, self._nodes, self._warnings = motion, nodes, warnings
        self._costs = loads + _SAMPLING_COST

    def sample(self, radii: Floats, start_ns: int, end_ns: int) -> Keyframes:
        """Returns keyframes that keep points within `radii` of each node to TOLERANCE_M, or else warns."""
        if start_ns == end_ns:
            rows = np.arange(len(self._nodes), dtype=np.int32)
            return Keyframes(
                rows, np.ones_like(rows), np.zeros(len(rows)), self._motion.matrices(self._nodes, end_ns)[:, 0]
            )
        keys_ns, jumps_ns = self._motion.keys_and_jumps(self._nodes, start_ns, end_ns)
        most_shared = min(max(_MOST_SHARED_KEYS // len(self._nodes), _FEW_KEYS), _MOST_SHARED_SEGMENTS // 2)
        groups: list[_Samples] = []
        remaining = np.arange(len(self._nodes))
        if len(keys_ns) <= most_shared:
            shared_ns = np.unique(np.concatenate([(start_ns, end_ns), keys_ns, jumps_ns - 1]))
            groups, remaining = self._at_shared_times(radii, shared_ns)
        if len(remaining):
            groups.append(self._at_own_times(remaining, radii[remaining], start_ns, end_ns))
        return _joined(groups, start_ns)

    def _at_shared_times(self, radii: Floats, shared_ns: NDArray[np.int64]) -> tuple[list[_Samples], NDArray[np.intp]]:
        """Samples each node at `shared_ns`, with every gap halved as often as that node needs.

        Returns the samples, and the rows of the nodes for which that is not enough.
        """
        halves_ns = _subdivided(shared_ns, 2)
        matrices = self._motion.matrices(self._nodes, halves_ns)
        starts, middles, ends = matrices[:, :-1:2], matrices[:, 1::2], matrices[:, 2::2]
        is_gap = np.diff(shared_ns) > 1
        sag = np.abs(middles - (starts + ends) / 2)[:, is_gap].max(1, initial=0)
        errors_m = _sag_m(sag, radii)
        # The error of a chord falls with the square of its length.
        halvings = np.ceil(np.log2(np.maximum(errors_m / TOLERANCE_M, 1)) / 2).astype(int)
        halvings = np.minimum(halvings, max(int(np.log2(_MOST_SHARED_SEGMENTS / len(shared_ns))), 1))
        errors_m += radii * _scale_error(starts, ends)[:, is_gap].max(1, initial=0)
        falls_short = errors_m > TOLERANCE_M * 4.0**halvings
        halvings[(matrices == matrices[:, :1]).all((1, 2, 3))] = -1

        groups = []
        for level in np.unique(halvings[~falls_short]):
            rows = np.flatnonzero((halvings == level) & ~falls_short)
            if level > 1:
                times_ns = np.unique(_subdivided(shared_ns, 2**level))
                sampled = self._motion.matrices(self._nodes[rows], times_ns)
            else:
                columns = _columns_at_level(halves_ns, level)
                times_ns, sampled = halves_ns[columns], matrices[rows][:, columns]
            counts = np.full(len(rows), len(times_ns))
            groups.append(_Samples(rows, counts, np.tile(times_ns, len(rows)), sampled.reshape(-1, 4, 4)))
        return groups, np.flatnonzero(falls_short)

    def _at_own_times(self, rows: NDArray[np.intp], radii: Floats, start_ns: int, end_ns: int) -> _Samples:
        """Samples some nodes at their own keys, and splits each segment until its middle is within the tolerance."""
        nodes, costs = self._nodes[rows], self._costs[rows]
        owners, times_ns = self._motion.own_key_times(nodes, start_ns, end_ns)
        counts = np.bincount(owners)
        limit = _key_limit(counts, costs)
        is_cut = counts > limit
        if is_cut.any():
            kept = _thinned(counts, limit)
            owners, times_ns = owners[kept], times_ns[kept]
        matrices = self._motion.matrices_at(nodes[owners], times_ns)

        is_unchecked = ~is_cut[owners]
        while True:
            # A segment is numbered by the key that it starts at.
            segments = np.flatnonzero(is_unchecked[:-1] & (np.diff(owners) == 0) & (np.diff(times_ns) > 1))
            if not len(segments):
                break
            errors_m = self._errors_m(nodes[owners[segments]], radii[owners[segments]], times_ns, matrices, segments)
            extra = np.zeros(len(owners), np.int64)
            extra[segments] = _keys_to_add(errors_m, times_ns[segments + 1] - times_ns[segments])

            counts = np.bincount(owners)
            wanted = counts + np.bincount(owners, extra).astype(np.int64)
            limit = _key_limit(wanted, costs)
            is_over = (wanted > limit) & (wanted > counts)
            granted = np.where(is_over, np.maximum(limit - counts, 0) / np.maximum(wanted - counts, 1), 1)
            parts = 1 + (extra * granted[owners]).astype(np.int64)
            is_cut |= is_over

            sources, steps = _runs(parts)
            durations_ns = np.diff(times_ns, append=times_ns[-1])
            times_ns = times_ns[sources] + (durations_ns[sources] * (steps / parts[sources])).astype(np.int64)
            owners, matrices = owners[sources], matrices[sources]
            is_new = steps > 0
            matrices[is_new] = self._motion.matrices_at(nodes[owners[is_new]], times_ns[is_new])
            is_unchecked = (parts[sources] > 1) & ~is_cut[owners]
        self._warnings.warn(nodes[is_cut], _TOO_MANY_KEYS)
        return _Samples(rows, np.bincount(owners), times_ns, matrices)

    def _errors_m(
        self,
        nodes: NDArray[np.int32],
        radii: Floats,
        times_ns: NDArray[np.int64],
        matrices: Floats,
        segments: NDArray[np.intp],
    ) -> Floats:
        """Returns how far off kernels would be in the middle of each segment. `nodes` and `radii` are the segments'."""
        starts, ends = matrices[segments], matrices[segments + 1]
        durations_ns = times_ns[segments + 1] - times_ns[segments]
        middles = self._motion.matrices_at(nodes, times_ns[segments] + durations_ns // 2)
        shares = (durations_ns // 2 / durations_ns)[:, None, None]
        sag = middles - (starts + shares * (ends - starts))
        return _sag_m(sag, radii) + radii * _scale_error(starts, ends)


def _sag_m(sag: Floats, radii: Floats) -> Floats:
    """Returns how far [nodes, 4, 4] differences between transforms can move a point within `radii` of each node."""
    return np.linalg.norm(sag[:, :3, 3], axis=1) + radii * np.linalg.norm(sag[:, :3, :3], axis=(1, 2))


def _scale_error(starts: Floats, ends: Floats) -> Floats:
    """Returns the error in scale halfway between transforms.

    Kernels blend the inverses, which gives the harmonic mean of two scales instead of their arithmetic mean.
    """
    before = np.linalg.norm(starts[..., :3, :3], axis=-2)
    after = np.linalg.norm(ends[..., :3, :3], axis=-2)
    return ((after - before) ** 2 / np.maximum(2 * (after + before), 1e-300)).max(-1)


def _keys_to_add(errors_m: Floats, durations_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns how many keys each segment needs inside it, given that its error falls with the square of its length."""
    parts = np.ceil(np.sqrt(np.nan_to_num(errors_m / TOLERANCE_M)))
    return np.clip(parts, 1, np.minimum(durations_ns, MAX_KEYS)).astype(np.int64) - 1


def _key_limit(wanted: NDArray[np.integer], costs: NDArray[np.intp]) -> int:
    return common_limit(wanted, costs, _GUARANTEED_KEYS, MAX_KEYS, KEY_BUDGET)


def _thinned(counts: NDArray[np.intp], limit: int) -> NDArray[np.intp]:
    """Returns the indices of at most `limit` evenly spread items of each run, with its first and its last."""
    kept_counts = np.minimum(counts, limit)
    runs, steps = _runs(kept_counts)
    firsts = np.cumsum(counts) - counts
    return firsts[runs] + steps * (counts[runs] - 1) // np.maximum(kept_counts[runs] - 1, 1)


def _runs(lengths: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For consecutive runs of these lengths, returns each item's run and its number within that run."""
    runs = np.repeat(np.arange(len(lengths)), lengths)
    firsts = np.cumsum(lengths) - lengths
    return runs, np.arange(len(runs)) - firsts[runs]


def _columns_at_level(halves_ns: NDArray[np.int64], halvings: int) -> NDArray[np.intp]:
    """Returns which of the once halved times a node keeps after 1 or 0 halvings, or with -1 if it stands still."""
    if halvings == 1:
        return np.unique(halves_ns, return_index=True)[1]
    return np.arange(0, len(halves_ns) if halvings == 0 else 1, 2)


def _subdivided(times_ns: NDArray[np.int64], parts: int) -> NDArray[np.int64]:
    inner = times_ns[:-1, None] + np.diff(times_ns)[:, None] * np.arange(parts) // parts
    return np.append(inner, times_ns[-1])


def _joined(groups: Sequence[_Samples], start_ns: int) -> Keyframes:
    rows = np.concatenate([group.rows for group in groups])
    lengths = np.concatenate([group.counts for group in groups])
    firsts, counts = np.empty((2, len(rows)), np.int32)
    firsts[rows] = np.cumsum(lengths) - lengths
    counts[rows] = lengths
    times_s = (np.concatenate([group.times_ns for group in groups]) - start_ns) / NS_PER_S
    return Keyframes(firsts, counts, times_s, np.concatenate([group.matrices for group in groups]))
