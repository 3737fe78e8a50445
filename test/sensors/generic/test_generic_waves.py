"""Complex amplitudes against the radar equation, the preset, the example and the plot."""

import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import stages
from generic_recipes import DEPTH, MECHANICAL, along_y, grid, next_frame, one_group, recipe, shaped, trace, wall
from wpm_ros import Simulation
from wpm_ros.generic import ContributionArrays
from wpm_ros.sensors.generic.plot import draw

EXAMPLES = Path(__file__).parents[3] / "examples"
WAVELENGTH_M = 3.9e-3


def beam(cells, span_deg=4.0):
    """A square of ray cells, and the gain of the antenna that fills it evenly."""
    edge = span_deg / 2 * (1 - 1 / cells)
    values = recipe(ray=grid("SPHERICAL", cells, (-edge, edge), cells, (-edge, edge)), wavelengthNm=WAVELENGTH_M * 1e9)
    return values, 4 * math.pi / (math.radians(span_deg) * 2 * math.sin(math.radians(span_deg / 2)))


def total_power(paths):
    return np.sum(np.abs(paths.amplitudes) ** 2)


@pytest.mark.parametrize("range_m", [10, 20, 40])
def test_a_small_target_falls_as_the_fourth_power_of_range(device, range_m):
    values, gain = beam(280)
    paths = shaped(device, values, wall(range_m, size=(0.4, 0.4))).paths()
    cross_section_m2 = 4 * 0.15 * 0.4**2
    expected = gain * WAVELENGTH_M**2 * cross_section_m2 / ((4 * math.pi) ** 3 * range_m**4)
    assert total_power(paths) / expected == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("cells", [30, 90])
def test_a_mirror_returns_the_friis_power_of_its_image_at_any_ray_density(device, cells):
    values, gain = beam(cells)
    paths = shaped(device, values, wall(10, "steel")).paths(aperture_m2=1e-3)
    assert total_power(paths) / (gain * 1e-3 / (4 * math.pi * 20**2)) == pytest.approx(1, abs=0.01)


def test_rays_weigh_their_solid_angle(device):
    weights = shaped(device, recipe(ray=grid("SPHERICAL", 2, (0, 60), 1, (0, 0)))).ray_weights
    np.testing.assert_allclose(weights, [2 / 3, 1 / 3])


def test_speckle_keeps_a_coherent_sum_from_growing_with_the_rays(device):
    arrays = shaped(device, beam(64, 0.1)[0], wall())
    plain, speckled = arrays.paths(), arrays.paths(speckle=True)
    assert abs(plain.amplitudes.sum()) ** 2 > 4000 * total_power(plain)
    patches = np.abs(speckled.amplitudes.reshape(-1, 16).sum(axis=1)) ** 2
    assert patches.sum() / total_power(plain) == pytest.approx(1, abs=0.2)


def test_delay_phase_doppler_and_receiver_of_sound(device):
    values = MECHANICAL | recipe(rx=along_y(1, 2, 0), wavelengthNm=6.7e6) | one_group(2)
    arrays = shaped(device, values, wall({0: (2, 0, 0), 1: (1, 0, 0)}))
    paths = arrays.paths()
    assert paths.delays_s.item() == pytest.approx(4 / 343.21)
    assert paths.dopplers_hz.item() == pytest.approx(2 / 6.7e-3, rel=1e-4)
    assert np.angle(paths.amplitudes.item() * np.exp(2j * np.pi * 4 / 6.7e-3)) == pytest.approx(0, abs=0.01)
    assert (paths.receivers.item(), paths.bounces.item()) == (2, 1)
    with pytest.raises(ValueError, match="aperture_m2"):
        arrays.paths(aperture_m2=-1)
    with pytest.raises(KeyError, match="no channel 'RoundTripDistanceM'"):
        shaped(device, values | {"channels": ["Power"]}).paths()


def test_the_preset_is_a_twelve_element_array_that_finds_a_bearing(device, tmp_path):
    stage, bearing = stages.new_stage(), math.radians(25)
    position = 20 * math.cos(bearing), 20 * math.sin(bearing), 0.6
    stages.add_sheet(stage, "/World/Plate", position, (0.3, 0.3), "aluminum", rotation=(0, 0, 25))
    frame = next_frame(Simulation(stage, rig=EXAMPLES / "range_doppler.yaml", device=device))
    paths = ContributionArrays.from_frame(frame).paths()
    assert (4 * paths.transmitters + paths.receivers).tolist() == list(range(12))
    steps = np.angle(paths.amplitudes[1:] / paths.amplitudes[:-1])
    np.testing.assert_allclose(steps, math.pi * math.sin(bearing), atol=0.05)


def test_the_example_finds_each_targets_range_and_speed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["range_doppler.py", str(tmp_path / "map.png")])
    runpy.run_path(str(EXAMPLES / "range_doppler.py"), run_name="__main__")
    peaks = np.array([line.split()[:3:2] for line in capsys.readouterr().out.splitlines()], float)
    for target in ((20, 8), (35.2, -11.9), (10.2, -1.5)):
        assert np.abs(peaks - target).max(axis=1).min() < 0.3  # One cell of the map.
    assert any(50 <= range_m <= 52.3 and speed == 0 for range_m, speed in peaks)  # The wall, from centre to end.
    assert (tmp_path / "map.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("values", "panels"),
    [
        (DEPTH | {"maxBounces": 4}, 2),
        (DEPTH | {"channels": ["HitPosWorld"]}, 1),
        (DEPTH | {"channels": ["Power"]}, 0),
        ({}, 0),
    ],
)
def test_the_plot_draws_what_the_frame_has(device, values, panels):
    figure = Figure()
    panel = figure.subfigures()
    draw(panel, trace(device, values), None)
    assert len(panel.axes) == panels and bool(panel.texts) == (panels == 0)
