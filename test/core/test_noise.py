"""The draws of the noise module have their distributions, and nothing else in the package draws."""

from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest

import wpm_ros
from wpm_ros.core import noise

COUNT = 20_000
DRAWS = {
    "sample": (
        lambda key: np.ravel([noise.sample_normals(key, index, 8) for index in range(COUNT // 8)]),
        NormalDist().cdf,
    ),
    "capture": (lambda key: noise.capture_uniforms(key, (COUNT,)), float),
    "pattern": (lambda key: noise.pattern_uniforms(key, COUNT), float),
    "bundle": (lambda key: noise.pattern_normals(key, COUNT // 2, (2, 2)).ravel(), NormalDist(0, 2).cdf),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_have_their_distribution_and_depend_only_on_the_key(name):
    draw, cdf = DRAWS[name]
    values = draw(1)
    shares = np.array([cdf(value) for value in np.sort(values)])
    # This is the Kolmogorov-Smirnov bound at a significance of 0.1 %.
    assert np.abs(shares - np.linspace(0, 1, COUNT)).max() < 1.95 / COUNT**0.5
    assert np.array_equal(values, draw(1))
    assert abs(np.corrcoef(values, draw(2))[0, 1]) < 4 / COUNT**0.5


def test_only_the_noise_module_uses_a_random_generator():
    sources = Path(wpm_ros.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "np.random" in path.read_text()] == ["noise.py"]
