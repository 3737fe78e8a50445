"""Estimators by which a simulated scan is compared with a recorded one.

Each takes images with a row for each ring and a column for each firing. A range of 0 is a miss.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def runs(image, length):
    """Returns every run of neighbouring firings in a ring, as [length, runs]."""
    return sliding_window_view(image, length, axis=-1).reshape(-1, length).T


def missed_percent(ranges):
    """Of the firings between two returns from one surface, how many return nothing."""
    before, middle, after = runs(ranges, 3)
    on_surface = (np.minimum(before, after) > 0) & (np.abs(after - before) < 0.03 + 0.02 * before)
    return 100 * np.mean(middle[on_surface] == 0)


def mid_air_percent(ranges):
    """Of the steps of 0.3 to 3 m between two flat surfaces, how many have a point in the middle 60 % of the step."""
    seven = runs(ranges, 7)
    steps = seven[5] - seven[1]
    is_flat = np.abs(seven[[0, 5]] - seven[[1, 6]]).max(0) < 0.05
    is_step = is_flat & (seven.min(0) > 0) & (np.abs(steps) > 0.3) & (np.abs(steps) < 3)
    shares = (seven[2:5, is_step] - seven[1, is_step]) / steps[is_step]
    return 100 * np.mean((np.abs(shares - 0.5) < 0.3).any(0))


def second_percent(first, second):
    """How many returns have a second one at another range."""
    return 100 * np.mean(((second > 0) & (second != first))[first > 0])


def least_gap_m(first, second):
    """The first percentile of the distance between a firing's two returns."""
    return np.percentile(np.abs(second - first)[(first > 0) & (second > 0) & (second != first)], 1)


def step_percent(ranges):
    """How many neighbouring returns are more than 0.3 m apart, which says how cluttered a scene is."""
    before, after = runs(ranges, 2)
    return 100 * np.mean(np.abs(after - before)[np.minimum(before, after) > 0] > 0.3)


def noise_mm(ranges, levels, bounds):
    """Range noise in each band of signal level: the median, over flat runs of nine firings, of their roughness."""
    nine, level = runs(ranges, 9), runs(levels, 9).mean(0)
    is_flat = (nine.min(0) > 0) & (np.ptp(nine, axis=0) < 0.15)
    deviations = np.sqrt(np.mean(np.diff(nine, 2, axis=0) ** 2, axis=0) / 6)
    bands = np.digitize(level, bounds)
    return [1000 * np.median(deviations[is_flat & (bands == band)]) for band in range(1, len(bounds))]


def spread_percent(ranges, reflectivities):
    """The median relative spread of reflectivity in flat patches of 3 rings by 9 firings that read above 10."""
    patches = [sliding_window_view(image, (3, 9))[::3, ::9].reshape(-1, 27) for image in (ranges, reflectivities)]
    depths, values = patches
    values = values[(depths.min(1) > 0) & (np.ptp(depths, axis=1) < 0.15) & (values.mean(1) > 10)]
    return 100 * np.median(values.std(1) / values.mean(1))
