"""A rig's timed events, in `Simulation`."""

import numpy as np
import pytest

from lidars import CARRIED, as_bytes, flash, ranges, robot_in_room
from wpm_ros import SceneError, Simulation

EVENTS = f"""
events:
  - {{at: 0.135, move: crate, points: [[1, 0, 0]], speed: 10}}
  - {{at: 0.115, spawn: crate, source: box, xyz: [3, 0, 0], size: 1 2 2, material: wood}}
  - {{at: 0.155, set_pose: crate, xyz: [2, 0, 0], rpy_deg: [0, 0, 90]}}
  - {{at: 0.175, remove: crate}}
  - {{at: 0.3, update: {CARRIED}, values: {{farRangeM: 4}}}}
"""
RAYS = flash(0, 0, np.arange(10) * 10**7, elementsCoordsType="SPHERICAL", includeInvalidPoints=True, maxReturns=1)


def start(tmp_path, text):
    (tmp_path / "rig.yaml").write_text(text)
    return Simulation(robot_in_room(RAYS), rig=tmp_path / "rig.yaml", device="cpu", strict=True)


def test_events_happen_at_their_times_whatever_the_step_and_again_after_a_reset(tmp_path):
    simulation = start(tmp_path, EVENTS)
    frames = simulation.step(0.4)
    expected = [[5] * 10, [5, 5, 2.5, 2.5, 2.45, 2.35, 1, 1, 5, 5], [5] * 10, [0] * 10]
    assert np.array([ranges(frame) for frame in frames]) == pytest.approx(np.array(expected), abs=0.01)
    simulation.reset()
    again = [frame for _ in range(40) for frame in simulation.step(0.01)]
    assert list(map(as_bytes, again)) == list(map(as_bytes, frames))


def test_a_late_start_finds_the_world_as_the_earlier_events_left_it(tmp_path):
    simulation = start(tmp_path, EVENTS)
    simulation.reset(time=0.145)
    assert simulation.pose("crate")[0] == pytest.approx([2.9, 0, 0])


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("{at: 9, remove: crate}", "no prim, robot or rig entry crate"),
        ("{at: 9, spawn: a, source: gone.usda, xyz: [0, 0, 0]}", "gone.usda"),
        ("{at: 9, spawn: a, source: box}", "xyz: is missing"),
        ("{at: soon, remove: /World/Room}", "at: should be a time"),
        ("{at: 9, move: /World/Room, points: [[1, 0]], sped: 1}", "did you mean speed"),
        ("{at: 9, delete: /World/Room}", "did you mean remove"),
        (f"{{at: 9, update: {CARRIED}, values: {{farRangeM: far}}}}", "farRangeM"),
    ],
)
def test_an_event_that_would_fail_is_refused_at_the_start_with_its_line(tmp_path, event, words):
    with pytest.raises(SceneError, match=rf"rig.yaml:8: event: .*{words}"):
        start(tmp_path, f"{EVENTS}  - {event}\n")
