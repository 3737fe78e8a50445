"""A scan coloured by intensity: in perspective from above and behind the sensor, or from overhead if it is flat."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats, matrix_from_quaternion, matrix_from_rpy

_VIEW = matrix_from_rpy(np.radians([0, 33, 12]))
"""The viewer's forward, left and up as columns: looking down, and a little to the left."""
_VIEW_DISTANCE = 1.35
"""The viewer's distance, in units of the scan's reach."""
_PANEL_ASPECT = 1.48
_SPHERICAL, _WORLD = 1, 1
_GUIDE = "#56606b"


def draw(figure: SubFigure, frame: Frame, _model: object) -> None:
    """Draws a scan into one panel of a figure."""
    axes = figure.subplots()
    valid = frame["Flags"] != 0
    if "Coordinates" not in frame or not valid.any():
        axes.text(0.5, 0.5, "no returns" if "Coordinates" in frame else "Coordinates are not requested", ha="center")
        axes.set_axis_off()
        return

    points = _around_sensor(frame, frame["Coordinates"][valid].astype(np.float64))
    label, values = ("intensity", frame["Intensity"][valid]) if "Intensity" in frame else ("z (m)", points[:, 2])
    reach = max(float(np.percentile(np.linalg.norm(points, axis=1), 88)), 0.1)
    flat = np.ptp(points[:, 2]) < 0.01 * reach
    spots, order = _from_overhead(axes, points) if flat else _in_perspective(axes, points, reach)

    size = np.clip(4e4 * figure.bbox.width / figure.dpi / 6.4 / len(points), 1, 6)
    x, y = spots[order].T
    dots = axes.scatter(x, y, size, values[order], cmap="turbo", norm=_scale(values), lw=0, rasterized=True)
    figure.colorbar(dots, ax=axes, label=f"{label} of {len(points):,} returns", shrink=0.6, aspect=35, pad=0.01)


def _around_sensor(frame: Frame, coordinates: Floats) -> Floats:
    """Returns Cartesian points in the frame's own axes. World points are brought back to the sensor's."""
    if frame.params["coordsType"] == _SPHERICAL:
        azimuths, elevations = np.radians(coordinates.T[:2])
        ranges = coordinates[:, 2:]
        level = np.cos(elevations)
        coordinates = ranges * np.stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)], 1)
    if frame.params["frameOfReference"] == _WORLD:
        rotation = matrix_from_quaternion(frame.params["frameEndOrientation"])
        coordinates = (coordinates - frame.params["frameEndPosM"]) @ rotation
    return coordinates


def _from_overhead(axes: Axes, points: Floats) -> tuple[Floats, slice]:
    axes.plot(0, 0, ">", color="white")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", "datalim")
    axes.grid(color=_GUIDE, alpha=0.4)
    return points[:, :2], slice(None)


def _in_perspective(
    axes: Axes, points: Floats, reach: float
) -> tuple[Floats, np.ndarray[tuple[int], np.dtype[np.intp]]]:
    """Draws range rings and the sensor. Returns where the points fall, and those in view from far to near."""

    def project(positions: Floats) -> tuple[Floats, Floats]:
        depths, left, up = (positions @ _VIEW / reach + (_VIEW_DISTANCE, 0, 0)).T
        return np.stack([-left, up], -1) / np.where(depths > 0.1, depths, np.nan)[..., None], depths

    floor = min(float(np.percentile(points[:, 2], 20)), 0)
    angles = np.linspace(0, 2 * np.pi, 181)
    for radius in np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, reach))[1:]:
        ring = project(np.stack([radius * np.cos(angles), radius * np.sin(angles), np.full_like(angles, floor)], 1))[0]
        axes.plot(*ring.T, color=_GUIDE, linewidth=0.6, zorder=0)
        axes.annotate(f"{radius:g} m", tuple(ring[110]), color="#9aa4af", size="small", ha="center", va="top")
    mast = project(np.array([(0.05 * reach, 0, 0), (0, 0, 0), (0, 0, floor)]))[0]
    axes.plot(*mast.T, "o-", color="white", markevery=[1], markersize=5, linewidth=1)

    spots, depths = project(points)
    shown = np.flatnonzero(depths > 0.1)
    (left, bottom), (right, top) = np.percentile(np.vstack([spots[shown], mast]), [5, 97], axis=0)
    # Centred on the bulk of the points, in the proportions of a panel.
    half_height = max(0.55 * (top - bottom), 0.55 * (right - left) / _PANEL_ASPECT, 0.15)
    middle = (left + right) / 2, (bottom + top) / 2
    axes.set_xlim(middle[0] - half_height * _PANEL_ASPECT, middle[0] + half_height * _PANEL_ASPECT)
    axes.set_ylim(middle[1] - half_height, middle[1] + half_height)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return spots, shown[np.argsort(-depths[shown])]


def _scale(values: Floats) -> Normalize:
    """Chooses the colour scale: logarithmic where values span decades, as from asphalt to a retroreflector."""
    low, high = np.percentile(values, [1, 99.8])
    return LogNorm(low, high, clip=True) if 0 < 10 * low < high else Normalize(low, high)
