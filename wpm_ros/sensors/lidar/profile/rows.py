"""Which row of which pattern fires at which tick, and its place in a cloud: the part of a schedule without angles."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def rotary_row_count(sizes: Sequence[int], dwell: int, ticks: int) -> int:
    """Counts the rows in `ticks` ticks, when patterns of these sizes take turns of `dwell` ticks."""
    cycles, rest = divmod(ticks, dwell * len(sizes))
    total = 0
    for rank, size in enumerate(sizes):
        ticks_in_last_cycle = min(max(rest - rank * dwell, 0), dwell)
        total += size * (cycles * dwell + ticks_in_last_cycle)
    return total


def subsample(count: int, factor: int) -> Indices:
    """Returns the middle row of each of `count // factor` equal shares of `count` rows."""
    kept = count // max(factor, 1)
    return (2 * np.arange(kept, dtype=np.int64) + 1) * count // (2 * kept)


def rotary_rows(sizes: Sequence[int], dwell: int, ticks: int, factor: int = 1) -> tuple[Indices, Indices]:
    """Returns each kept row's tick, and its index in the patterns laid end to end. Dropped rows are never built."""
    firsts = np.cumsum([0, *sizes], dtype=np.int64)
    kept = subsample(rotary_row_count(sizes, dwell, ticks), factor)
    cycles, within = np.divmod(kept, firsts[-1] * dwell)
    patterns = np.searchsorted(firsts * dwell, within, "right") - 1
    repeats, rows = np.divmod(within - firsts[patterns] * dwell, np.diff(firsts)[patterns])
    return (cycles * len(sizes) + patterns) * dwell + repeats, firsts[patterns] + rows


def solid_state_rows(sizes: Sequence[int], factor: int = 1) -> tuple[Indices, tuple[slice, ...]]:
    """Returns each kept row's index in the patterns laid end to end, and the kept rows of each pattern."""
    kept = [first + subsample(size, factor) for first, size in zip(np.cumsum([0, *sizes]), sizes, strict=False)]
    return np.concatenate(kept), consecutive([len(rows) for rows in kept])


def consecutive(lengths: Sequence[int]) -> tuple[slice, ...]:
    """Returns slices of these lengths that follow each other from zero."""
    bounds = itertools.accumulate(lengths, initial=0)
    return tuple(slice(start, stop) for start, stop in itertools.pairwise(bounds))


def row_counts(patterns: Sequence[Any]) -> list[int]:
    """Returns the number of rows in each pattern."""
    return [len(pattern.channelId) for pattern in patterns]


def gather(patterns: Sequence[Any], name: str, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    """Lays one array of every pattern end to end. An empty optional array counts as zeros."""
    return np.concatenate([np.array(getattr(one, name) or (0,) * len(one.channelId), dtype) for one in patterns])


def pattern_ranks(sizes: Sequence[int]) -> NDArray[np.uint8]:
    """Returns the number of the pattern that each authored row belongs to."""
    return np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)


def rank_rings(channels: NDArray[np.uint32], elevations: NDArray[np.float64], rows: Indices) -> NDArray[np.uint16]:
    """Returns the ring of each of `rows`, which index the authored arrays: its channel's rank by mean elevation.

    Channels at one elevation rank by id. Beyond 65,536 channels, neighbours share a ring.
    """
    used = np.flatnonzero(np.bincount(rows))
    _, labels = np.unique(channels[used], return_inverse=True)
    means = np.bincount(labels, elevations[used]) / np.bincount(labels)
    ranks = np.argsort(np.argsort(means.round(9), kind="stable"))
    rings = np.zeros(len(channels), np.uint16)
    ring_of_channel = ranks * min(len(ranks), 2**16) // len(ranks)
    rings[used] = ring_of_channel[labels]
    return rings[rows]


def count_columns(rings: NDArray[np.uint16], scans: Sequence[slice]) -> NDArray[np.int32]:
    """Counts, for each row, how many rows of its ring come before it in its scan."""
    columns = np.empty(len(rings), np.int32)
    for scan in scans:
        counts = np.bincount(rings[scan])
        places = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        columns[scan][np.argsort(rings[scan], kind="stable")] = places
    return columns
