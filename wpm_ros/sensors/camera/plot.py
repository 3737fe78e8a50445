"""What the colour and the thermal camera saw."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.figure import SubFigure
from matplotlib.ticker import LogLocator, NullLocator

from wpm_ros.core.frame import Frame


def draw_camera(figure: SubFigure, frame: Frame, _model: object) -> None:
    """Draws the colour image above the depth image."""
    color_axes, depth_axes = figure.subplots(2, 1, height_ratios=(2, 1))
    color_axes.imshow(frame["image"])
    depths = np.ma.masked_invalid(frame["depth"])
    nearest, farthest = np.percentile(depths.compressed(), (0, 99)).clip(1e-3) if depths.count() else (1, 10)
    norm = LogNorm(nearest, max(farthest, 3 * nearest))
    shown = depth_axes.imshow(depths, cmap=colormaps["turbo_r"], norm=norm, interpolation="nearest")
    bar = figure.colorbar(shown, cax=depth_axes.inset_axes((1.03, 0, 0.04, 1)), label="depth (m)")
    bar.set_ticks(LogLocator(subs=(1, 3)))
    bar.ax.yaxis.set_major_formatter("{x:g}")
    bar.ax.yaxis.set_minor_locator(NullLocator())
    color_axes.set_axis_off()
    depth_axes.set_axis_off()


def draw_thermal_camera(figure: SubFigure, frame: Frame, _model: object) -> None:
    """Draws the apparent temperatures."""
    axes = figure.subplots()
    temperatures = frame["temperature"]
    # Neither a cold sky nor a few hot pixels should take the whole scale.
    median, hot = np.percentile(temperatures, (50, 99.7))
    spread = max(hot - median, 2)
    shown = axes.imshow(temperatures, cmap="inferno", vmin=median - 0.6 * spread, vmax=median + spread)
    figure.colorbar(shown, ax=axes, label="apparent temperature (°C)", extend="both", shrink=0.9)
    axes.set_axis_off()
