import numpy as np
import pytest

from wpm_ros.bodies.flight.wind import gust


@pytest.mark.parametrize("phase_ns", [0, 300_000_000, 1_000_000_000])
def test_gusts_have_their_deviation_at_every_phase(phase_ns):
    gusts = np.array([gust(7, index * 4 * 10**9 + phase_ns, 3.0, 2.0) for index in range(3000)])
    assert gusts.std(0) == pytest.approx([3, 3, 1.5], rel=0.05)
    assert gusts.mean(0) == pytest.approx([0, 0, 0], abs=0.2)


def test_a_gust_never_jumps():
    gusts = np.array([gust(7, time_ns, 3.0, 2.0) for time_ns in range(0, 10**10, 4_000_000)])
    assert np.abs(np.diff(gusts, axis=0)).max() < 0.06
    assert np.ptp(gusts[:, 0]) > 1
