"""The kernels' exponential, against NumPy's."""

import numpy as np
import warp as wp

from wpm_ros.tracing.weather.fading import left_by


@wp.kernel(enable_backward=False)
def _fade(depths: wp.array[float]):
    depths[wp.tid()] = left_by(depths[wp.tid()])


def test_fading_is_exponential_and_ends_in_nothing(device):
    depths = np.append(np.linspace(0, 80, 100_001), [100, 1e30, np.inf]).astype(np.float32)
    shares = wp.array(depths, device=device)
    wp.launch(_fade, len(depths), [shares], device=device)
    np.testing.assert_allclose(shares.numpy(), np.exp(-depths.astype(float)), rtol=1e-5, atol=1e-40)
    assert shares.numpy()[0] == 1
