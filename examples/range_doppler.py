"""A range-Doppler map from one capture of the generic wave model.

    python examples/range_doppler.py range_doppler.png

The model gives each path's amplitude, delay and Doppler shift. This script turns them into the beat signal of
an FMCW radar, and that into a map with two Fourier transforms, as the radar's own processor would.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from wpm_ros import Simulation
from wpm_ros.generic import ContributionArrays, Paths

HERE = Path(__file__).parent
BANDWIDTH_HZ = 600e6
CHIRP_PERIOD_S = 50e-6
CHIRPS = 128
SAMPLES = 256


def power_map(paths: Paths) -> NDArray[np.float64]:
    """[speeds, ranges] received over transmitted power, averaged over the transmitter-receiver pairs."""
    chirp_times_s = np.arange(CHIRPS) * CHIRP_PERIOD_S
    swept_hz = np.arange(SAMPLES) / SAMPLES * BANDWIDTH_HZ
    window = np.outer(np.blackman(CHIRPS), np.blackman(SAMPLES))
    pairs = np.unique(np.stack([paths.transmitters, paths.receivers], 1), axis=0)
    powers = np.zeros((CHIRPS, SAMPLES))
    for transmitter, receiver in pairs:
        own = (paths.transmitters == transmitter) & (paths.receivers == receiver)
        over_chirps = paths.amplitudes[own] * np.exp(2j * np.pi * np.outer(chirp_times_s, paths.dopplers_hz[own]))
        within_chirp = np.exp(-2j * np.pi * np.outer(paths.delays_s[own], swept_hz))
        powers += np.abs(np.fft.ifft2(window * (over_chirps @ within_chirp)) / window.mean()) ** 2
    return np.fft.fftshift(powers, axes=0) / len(pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws a range-Doppler map of a small street.")
    parser.add_argument("picture", nargs="?", default="range_doppler.png", help="the file to write")
    picture = parser.parse_args().picture

    with Simulation(HERE / "range_doppler.usda", rig=HERE / "range_doppler.yaml", strict=True) as simulation:
        (frame,) = simulation.step(0.1)
    arrays = ContributionArrays.from_frame(frame)
    levels_db = 10 * np.log10(power_map(arrays.paths(speckle=True)))
    ranges_m = np.arange(SAMPLES) * arrays.wave_speed_mps / (2 * BANDWIDTH_HZ)
    speeds_mps = np.fft.fftshift(np.fft.fftfreq(CHIRPS, CHIRP_PERIOD_S)) * arrays.wavelength_m / 2

    around = np.lib.stride_tricks.sliding_window_view(np.pad(levels_db, 8, "edge"), (17, 17)).max(axis=(2, 3))
    for row, column in np.argwhere((levels_db == around) & (levels_db > levels_db.max() - 40)):
        print(f"{ranges_m[column]:6.2f} m {speeds_mps[row]:+6.2f} m/s {levels_db[row, column]:5.0f} dB")

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    image = axes.pcolormesh(ranges_m, speeds_mps, levels_db, vmin=levels_db.max() - 60, cmap="inferno")
    axes.set(xlabel="range (m)", ylabel="speed away from the radar (m/s)")
    figure.colorbar(image, label="received over transmitted power (dB)")
    figure.savefig(picture)


if __name__ == "__main__":
    main()
