"""What a lidar's physics does to its points: glass, a mirror, a beam on an edge and distance.

python examples/lidar_effects.py lidar.png
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from wpm_ros import Simulation

SCENE = Path(__file__).with_suffix(".usda")
LIDAR = "/World/Lidar"
LABELS = {"Pane": (3.8, 2.8), "Mirror": (2.6, -3.5), "Plate": (6.2, 0.3), "Ghost of the wall": (10.3, -6.1)}


def fan(azimuths_deg: NDArray[np.float64], **changes: Any) -> dict[str, Any]:
    """The attributes of a solid-state lidar with one level row of rays."""
    zeros = np.zeros(len(azimuths_deg), int)
    rows = {"azimuthDeg": azimuths_deg, "elevationDeg": zeros, "fireTimeNs": zeros, "channelId": zeros + 1}
    pattern = {f"firingPattern.p001.{name}": values.tolist() for name, values in rows.items()}
    return pattern | {"scanType": "solidState", "jitterAzimuthStdDevDeg": 0} | changes


def draw_room(axes: Axes) -> None:
    with Simulation(SCENE, strict=True) as simulation:
        simulation.update(LIDAR, fan(np.arange(-60, 34, 0.5)))
        (frame,) = simulation.step(0.1)
    for echo, name in enumerate(("strongest return", "second return")):
        x, y, _ = frame["Coordinates"][frame["EchoId"] == echo].T
        axes.scatter(x, y, 4, label=name)
    axes.plot(0, 0, "k>", label="lidar")
    for name, place in LABELS.items():
        axes.annotate(name, place)
    axes.set(title="Glass and a mirror", xlabel="forward (m)", ylabel="left (m)", aspect="equal")
    axes.legend(loc="upper left", fontsize="small")


def draw_edge(axes: Axes) -> None:
    beam = {"rayType": "gaussianBeam", "beamDivergenceHorDeg": 0.3, "elementsCoordsType": "SPHERICAL"}
    with Simulation(SCENE, strict=True) as simulation:
        simulation.update(LIDAR, fan(np.linspace(-0.5, 0.5, 101), **beam))
        (frame,) = simulation.step(0.1)
    azimuths_deg, _, ranges_m = frame["Coordinates"].T
    for name, own in (("plate at 8 m", ranges_m < 9), ("wall at 10 m", ranges_m > 9)):
        axes.plot(azimuths_deg[own], frame["Intensity"][own], ".", label=name)
    axes.set(title="An eight-ray beam crosses an edge", xlabel="azimuth (degrees)", ylabel="intensity")
    axes.legend(fontsize="small")


def draw_falloff(axes: Axes) -> None:
    distances_m, counts = np.geomspace(5, 400, 60), []
    with Simulation(SCENE, strict=True) as simulation:
        simulation.update(LIDAR, fan(np.zeros(1), intensityProcessing="raw", intensityScale=1, farRangeM=500))
        full_scale = simulation.config(LIDAR)["bitDepthResolution"]
        for distance_m in distances_m:
            simulation.set_pose(LIDAR, (10 - distance_m, -0.5, 0), (0.5, -0.5, -0.5, 0.5), teleport=True)
            (frame,) = simulation.step(0.1)
            counts.append(frame["Intensity"][0] * full_scale if len(frame["Intensity"]) else np.nan)
    axes.loglog(distances_m, counts, ".")
    axes.set(title="Concrete, from further and further", xlabel="range (m)", ylabel="signal (counts)")


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws three effects of the lidar model.")
    parser.add_argument("picture", nargs="?", default="lidar.png", help="the file to write")
    picture = parser.parse_args().picture

    figure = Figure(figsize=(13, 4.4), layout="constrained")
    for draw, axes in zip((draw_room, draw_edge, draw_falloff), figure.subplots(1, 3), strict=True):
        draw(axes)
    figure.savefig(picture)


if __name__ == "__main__":
    main()
