"""What rviz2 is given of a scene that has too many triangles."""

import numpy as np
import pytest

import stages
from wpm_ros.ros.rviz.marker_meshes import MAX_TRIANGLES, within_budget
from wpm_ros.sensors.kinds import SENSOR_PATTERNS
from wpm_ros.usd import read_scene


@pytest.fixture(scope="module")
def sphere():
    stage = stages.new_stage()
    stage.DefinePrim("/World/Ball", "Sphere")
    return read_scene(stage, "test", SENSOR_PATTERNS).meshes[0]


def copies(mesh, count):
    (shown,), fits = within_budget([mesh], np.zeros(count, np.int32))
    assert len(shown.triangles) * fits.sum() <= MAX_TRIANGLES
    return shown, fits


def test_a_small_scene_is_drawn_as_it_is(sphere):
    shown, fits = copies(sphere, 3)
    assert shown is sphere and fits.all()


def test_many_spheres_are_thinned_and_stay_round_and_closed(sphere):
    shown, fits = copies(sphere, 200)
    a, b, c = np.moveaxis(shown.points[shown.triangles], 1, 0)
    assert fits.all()
    assert np.linalg.norm(shown.points, axis=1) == pytest.approx(1, abs=0.02)
    assert (np.cross(a, b) * c).sum() / 6 == pytest.approx(4 / 3 * np.pi, rel=0.05)


def test_at_worst_they_are_boxes_and_the_last_are_left_out(sphere):
    shown, fits = copies(sphere, 30_000)
    assert np.abs(shown.points) == pytest.approx(1, abs=1e-3)
    assert (len(shown.triangles), fits.sum()) == (12, 25_000)
