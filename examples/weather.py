"""One scan of the demo's plaza in clear air, fog, rain and snow, with the false points picked out by their labels.

python examples/weather.py weather.png
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wpm_ros import Simulation

SCENE = Path(__file__).parents[1] / "resource" / "demo" / "plaza.usda"
RIG = Path(__file__).with_suffix(".yaml")
WEATHERS: dict[str, dict[str, Any]] = {
    "Clear": {},
    "Fog, 40 m": {"visibility_m": 40},
    "Rain, 25 mm/h, on wet ground": {"rain_mm_h": 25, "ground_wetness": 1},
    "Snow, 2.5 mm/h": {"snow_mm_h": 2.5, "air_temperature_c": -5},
}
COLORS = {"fog": "tab:purple", "rain": "tab:red", "snow": "tab:cyan", "reflection": "tab:orange"}
REACH_M = 45


def draw_scan(axes: Axes, simulation: Simulation) -> None:
    (frame,) = simulation.step(0.1)
    x, y, _ = frame["Coordinates"].T
    ids = {name: number for number, name in simulation.labels()["instance"].items()}
    is_real = np.ones(len(x), bool)
    for cause, color in COLORS.items():
        is_false = frame["InstanceId"] == ids.get(f"weather:{cause}", 0)
        is_real &= ~is_false
        if is_false.any():
            axes.scatter(x[is_false], y[is_false], 1, color, lw=0, zorder=2, label=f"{cause}: {is_false.sum():,}")
    axes.scatter(x[is_real], y[is_real], 0.3, "0.2", lw=0, label=f"surfaces: {is_real.sum():,}")
    axes.set(xlim=(-REACH_M, REACH_M), ylim=(-REACH_M, REACH_M), aspect="equal", xlabel="forward (m)")
    axes.legend(loc="upper right", fontsize="small", markerscale=6)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws one lidar scan in four kinds of weather.")
    parser.add_argument("picture", nargs="?", default="weather.png", help="the file to write")
    picture = parser.parse_args().picture

    figure = Figure(figsize=(16, 4.4), layout="constrained")
    panels = figure.subplots(1, len(WEATHERS), sharey=True)
    panels[0].set_ylabel("left (m)")
    with Simulation(SCENE, rig=RIG, strict=True) as simulation:
        clear = dict(simulation.config("weather"))
        for axes, (title, weather) in zip(panels, WEATHERS.items(), strict=True):
            simulation.reset()
            simulation.update("weather", clear | weather)
            draw_scan(axes, simulation)
            axes.set_title(title)
    figure.savefig(picture)


if __name__ == "__main__":
    main()
