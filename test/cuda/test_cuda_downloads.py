"""A GPU sends the host a scan's valid points, and not the room that is left for others."""

import numpy as np
import pytest
import warp as wp

from lidars import as_bytes, scan, spinner, start
from stages import add_sheet, new_stage

VALUES = spinner(np.linspace(-5, 5, 16), 0.5, maxReturns=2, point_layout="labels")


def wall(distance_m):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (distance_m, 0, 0), (10, 10))
    return stage


@pytest.mark.parametrize(("distance_m", "has_points"), [(5, True), (1000, False)])
def test_only_valid_points_are_downloaded(gpu, monkeypatch, distance_m, has_points):
    native = wp._src.context.runtime.core
    download, sizes = native.wp_memcpy_d2h, []

    def counted_download(context, target, source, size, stream):
        sizes.append(size)
        return download(context, target, source, size, stream)

    with start(wall(distance_m), VALUES, "cuda") as simulation:
        scan(simulation)
        monkeypatch.setattr(native, "wp_memcpy_d2h", counted_download)
        (frame,) = simulation.step(0.1)
    point_bytes = sum(frame[channel].nbytes for channel in frame.channels)
    assert (frame["Counts"][0] > 2000) == has_points
    assert sum(sizes) == pytest.approx(point_bytes, abs=100)
    assert as_bytes(frame) == as_bytes(scan(start(wall(distance_m), VALUES, "cpu")))
