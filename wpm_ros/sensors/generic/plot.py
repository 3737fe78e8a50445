"""A generic frame as its hits seen from above, beside the power that arrives over each length of path."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from wpm_ros.core.frame import Frame
from wpm_ros.core.noise import pattern_uniforms
from wpm_ros.sensors.generic.arrays import ContributionArrays
from wpm_ros.sensors.generic.model import GenericModel

_MOST_POINTS = 30_000
_BINS = 120
_SHOWN_DB = 70
_GROUPS = ("1 bounce", "2 bounces", "3 or more")


def draw(figure: SubFigure, frame: Frame, _model: GenericModel | None) -> None:
    """Draws the hits from above and the received power over range, as far as the frame has their channels."""
    arrays = ContributionArrays.from_frame(frame)
    positions = next((name for name in ("HitPosSensorM", "HitPosWorld") if name in frame), None)
    if "HitPosWorld" in frame and frame.params["numTiles"] > 1:
        positions = "HitPosWorld"
    has_powers = all(name in frame for name in ("Power", "RoundTripDistanceM", "RxRelativePosM"))
    if not arrays.valid.any() or not (positions or has_powers):
        figure.text(0.5, 0.5, f"{arrays.valid.sum():,} of {arrays.valid.size:,} slots are valid", ha="center")
        return
    panels = list(figure.subplots(1, bool(positions) + has_powers, squeeze=False)[0])
    if positions:
        _draw_hits(panels[0], arrays, positions)
    if has_powers:
        _draw_powers(panels[-1], arrays)
    panels[-1].legend(loc="upper right", fontsize="x-small")


def _draw_hits(axes: Axes, arrays: ContributionArrays, positions: str) -> None:
    slots = np.nonzero(arrays.valid)
    chosen = pattern_uniforms(0, len(slots[0])).argsort()[:_MOST_POINTS]
    points, groups = arrays[positions][slots][chosen], np.minimum(slots[3][chosen], len(_GROUPS) - 1)
    for group in np.unique(groups):
        x, y, _ = points[groups == group].T
        size = float(np.clip(3000 / len(points), 1, 20))
        axes.scatter(x, y, s=size, linewidths=0, color=f"C{group}", label=_GROUPS[group], zorder=3 - group)
    if positions == "HitPosSensorM":
        axes.plot(0, 0, ">", color="white", markersize=5)
    axes.set(xlabel="world x (m)" if positions == "HitPosWorld" else "forward (m)")
    axes.set(ylabel="world y (m)" if positions == "HitPosWorld" else "left (m)")
    axes.set_aspect("equal", adjustable="datalim")


def _draw_powers(axes: Axes, arrays: ContributionArrays) -> None:
    paths = arrays.paths()
    ranges_m, groups = paths.delays_s * arrays.wave_speed_mps / 2, np.minimum(paths.bounces, len(_GROUPS)) - 1
    edges = np.linspace(0, 1.05 * ranges_m.max(), _BINS + 1)
    weights = np.abs(paths.amplitudes) ** 2
    powers, _, _ = np.histogram2d(groups, ranges_m, [range(len(_GROUPS) + 1), edges], weights=weights)
    levels_db = 10 * np.log10(np.maximum(powers / powers.max(), 1e-12))
    for group in np.unique(groups):
        axes.stairs(levels_db[group], edges, baseline=None, color=f"C{group}", label=_GROUPS[group], zorder=3 - group)
    axes.set(xlabel="half the path (m)", ylabel="received power (dB from the peak)", ylim=(-_SHOWN_DB, 15))
