"""Draws the world from above, with its robots and sensors, and any paths and points that the caller adds."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.robot_nodes import is_below, robot_nodes, sensor_nodes
from wpm_ros.scene.floor_plan import cut_below, world_triangles

Marks = Mapping[str, ArrayLike]
"""Positions in the world by their name in the legend, each as [..., 2] or [..., 3] in metres."""

_HEADROOM_M = 0.5
"""How far above the highest sensor the world is cut off."""
_FLAT_M = 0.15
"""What is lower than this, such as the edge of a floor, does not widen the view."""
_SMALLEST_VIEW_M = 4.0
_FARTHEST_M = 100.0
_CELLS = 400
_MOST_CONTACTS = 10
_HEIGHT_COLORS = LinearSegmentedColormap.from_list("height", ["#1b2430", "#4a6785", "#8fb3d1"])
_ROBOT_COLOR = "#ff9f1c"
_MARK_COLORS = ("#3ddc84", "#ff4d6d", "#c792ea", "#4cc9f0")


def save_top_view(
    file: Path | BinaryIO, engine: Engine, time_ns: int, *, paths: Marks | None = None, points: Marks | None = None
) -> None:
    """Saves `draw_top_view` as a picture."""
    with style.context("dark_background"):
        figure = Figure((9, 9), layout="constrained")
        draw_top_view(figure.subplots(), engine, time_ns, paths=paths, points=points)
        figure.savefig(file, dpi=100)


def save_run(file: Path | BinaryIO, engine: Engine) -> None:
    """Saves the world as it is now, with the paths that were taken and the first collisions."""
    contacts = engine.physics.contacts[:_MOST_CONTACTS]
    points = {f"{each.time_ns / NS_PER_S:.2f} s: hit {each.other}": each.position for each in contacts}
    save_top_view(file, engine, engine.time_ns, paths=engine.trails.paths(), points=points)


def draw_top_view(
    axes: Axes, engine: Engine, time_ns: int, *, paths: Marks | None = None, points: Marks | None = None
) -> None:
    """Draws the world at one time on dark axes, with `paths` as lines and `points` as crosses.

    What is above the sensors is cut away. Lighter is higher, and what the cut goes through is outlined in white.
    """
    motion = engine.motion
    mounts, robot_roots = sensor_nodes(engine), robot_nodes(engine)
    sensors = motion.poses(mounts, [time_ns])[:, 0, :3, 3] if mounts else np.empty((0, 3))
    lines = {name: _level(positions) for name, positions in (paths or {}).items()}
    crosses = {name: _level(positions) for name, positions in (points or {}).items()}

    triangles, nodes = world_triangles(engine.scene, motion, time_ns, engine.edits.objects())
    is_robot = np.isin(nodes, np.flatnonzero(is_below(engine.scene.hierarchy.parents, robot_roots)))
    cut_m = (sensors[:, 2].max() if len(sensors) else 0.5) + _HEADROOM_M
    section = cut_below(triangles[~is_robot], cut_m)
    low, high = _view(section.polygons, np.concatenate([sensors[:, :2], *lines.values(), *crosses.values()]))
    cell_m = (high - low).max() / _CELLS

    polygons = _thinned(section.polygons, cell_m)
    heights = polygons[..., 2].mean(1)
    colors = _HEIGHT_COLORS(Normalize(heights.min(initial=cut_m), cut_m)(heights))
    axes.add_collection(PolyCollection(list(polygons[..., :2]), color=colors, linewidths=0.4, rasterized=True))
    axes.add_collection(LineCollection(list(section.outlines), color="white", linewidths=0.8, rasterized=True))
    robots = _thinned(triangles[is_robot], cell_m)[..., :2]
    axes.add_collection(PolyCollection(list(robots), color=_ROBOT_COLOR, linewidths=0.4, rasterized=True, zorder=3))
    for node in robot_roots:
        _draw_heading(axes, motion.poses([node], [time_ns])[0, 0], 20 * cell_m)
    _draw_marks(axes, sensors, lines, crosses, has_robot=bool(robot_roots))
    axes.update_datalim([low, high])
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.set_anchor("N")
    axes.set_title(f"cut off at z = {cut_m:.1f} m", size="medium")


def _level(positions: ArrayLike) -> Floats:
    return np.atleast_2d(np.asarray(positions, np.float64))[:, :2].reshape(-1, 2)


def _view(polygons: Floats, marks: Floats) -> tuple[Floats, Floats]:
    """Returns the corners of a view of the marks and of what stands near them. A bare ground does not widen it."""
    standing = polygons[np.ptp(polygons[..., 2], axis=1) > _FLAT_M][..., :2].reshape(-1, 2)
    marks = marks[np.isfinite(marks).all(1)]
    if len(marks):
        standing = standing.clip(marks.min(0) - _FARTHEST_M, marks.max(0) + _FARTHEST_M)
    shown = np.concatenate([standing, marks])
    low, high = (shown.min(0), shown.max(0)) if len(shown) else (np.zeros(2), np.zeros(2))
    margin = np.maximum(0.05 * (high - low).max(), (_SMALLEST_VIEW_M - (high - low)) / 2)
    return low - margin, high + margin


def _thinned(polygons: Floats, cell_m: float) -> Floats:
    """Returns polygons from the lowest up. Of those that span the same cells of the picture, the highest is kept."""
    polygons = polygons[np.argsort(-polygons[..., 2].mean(1), kind="stable")]
    low, high = polygons[..., :2].min(1), polygons[..., :2].max(1)
    is_kept = (high - low).min(1) > 2 * cell_m
    spans = np.concatenate([low, high], 1) // cell_m
    is_kept[np.unique(spans, axis=0, return_index=True)[1]] = True
    return polygons[is_kept][::-1]


def _draw_heading(axes: Axes, pose: Floats, length_m: float) -> None:
    tip = pose[:2, 3] + length_m * pose[:2, 0]
    arrow = {"arrowstyle": "-|>", "color": _ROBOT_COLOR, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", tuple(tip), tuple(pose[:2, 3]), arrowprops=arrow, zorder=4)


def _draw_marks(
    axes: Axes, sensors: Floats, lines: Mapping[str, Floats], crosses: Mapping[str, Floats], *, has_robot: bool
) -> None:
    entries = []
    if has_robot:
        entries.append((*axes.plot([], [], "s", color=_ROBOT_COLOR), "robot"))
    if len(sensors):
        entries.append((*axes.plot(*sensors[:, :2].T, ".", color="#fff275", markersize=3, zorder=5), "sensor"))
    marks = [(name, positions, "-") for name, positions in lines.items()]
    marks += [(name, positions, "X") for name, positions in crosses.items()]
    for index, (name, positions, form) in enumerate(marks):
        color = _MARK_COLORS[index % len(_MARK_COLORS)]
        entries.append((*axes.plot(*positions.T, form, color=color, markersize=9, zorder=6), name))
    if entries:
        legend = axes.legend(*zip(*entries, strict=True), loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
        for text in legend.get_texts():
            text.set_parse_math(False)
