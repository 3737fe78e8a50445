"""Simulations in different threads share a GPU safely."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import warp as wp

from lidars import flash, ranges, scan, start
from stages import add_sheet, new_stage

TIME_TO_INTRUDE_S = 1.0


def facing_a_wall(distance):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (distance, 0, 0))
    return start(stage, flash(), "cuda")


@pytest.mark.parametrize("changes", [{}, {"farRangeM": 50}], ids=["a scan", "an edit"])
def test_one_simulation_waits_while_another_captures_a_graph(gpu, monkeypatch, changes):
    end_capture = wp.capture_end
    intrusions = []

    def end_capture_after_an_intrusion(*arguments, **keywords):
        if not intrusions:
            intrusions.append(other_thread.submit(scan, other, **changes))
            wait(intrusions, TIME_TO_INTRUDE_S)
        return end_capture(*arguments, **keywords)

    with facing_a_wall(7) as other, ThreadPoolExecutor() as other_thread:
        scan(other)
        monkeypatch.setattr(wp, "capture_end", end_capture_after_an_intrusion)
        with facing_a_wall(3) as simulation:
            assert ranges(scan(simulation)) == pytest.approx([3])
        assert ranges(intrusions[0].result()) == pytest.approx([7])
