"""Lays the panels of all sensors out in one picture."""

import itertools
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure, SubFigure

from wpm_ros.cli.plots import DRAWERS
from wpm_ros.cli.tables import format_table
from wpm_ros.engine import Engine
from wpm_ros.errors import SceneError
from wpm_ros.frame import Frame
from wpm_ros.sensors.model import Model
from wpm_ros.sensors.timing import NS_PER_S, to_ns

_log = logging.getLogger("wpm_ros")

_MAX_PANELS = 24
_PANEL_INCHES = (6.4, 4.2)
_BACKGROUND = "#0d1117"
_STYLE = {"figure.facecolor": _BACKGROUND, "axes.facecolor": _BACKGROUND, "savefig.facecolor": _BACKGROUND}
_UNITS = {
    "linear_acceleration": "m/s²",
    "angular_velocity": "rad/s",
    "orientation": "xyzw",
    "magnetic_field": "T",
    "pressure": "Pa",
    "temperature": "°C",
    "latitude": "°",
    "longitude": "°",
    "altitude": "m",
    "velocity": "m/s",
}

Captured = tuple[Frame, Model[Any]]


def save_captures(engine: Engine, time_s: float, path: Path) -> None:
    """Draws each sensor's first capture from `time_s` on. Raises SceneError if there is none."""
    engine.reset(to_ns(time_s), engine.seed)
    captured = _first_captures(engine)
    if not captured:
        raise SceneError(f"{engine.scene.source}: no sensor delivers a capture to draw")
    with style.context(["dark_background", _STYLE]):
        _compose(captured).savefig(path, dpi=100)


def _first_captures(engine: Engine) -> list[Captured]:
    captured: list[Captured] = []
    for sensor in engine.sensors.values():
        if sensor.model is None:
            continue
        if sensor.kind in DRAWERS and sum(model.kind in DRAWERS for _, model in captured) == _MAX_PANELS:
            _log.warning("%s is not drawn: a picture has at most %d panels", sensor.path, _MAX_PANELS)
        elif (due_ns := sensor.next_due_ns()) is None:
            _log.warning("%s is not drawn: it has reached its frameLimit", sensor.path)
        elif (frame := engine.run(sensor.due(due_ns)[0])) is not None:
            captured.append((frame, sensor.model))
    return captured


def _compose(captured: list[Captured]) -> Figure:
    drawn = [item for item in captured if item[1].kind in DRAWERS]
    listed = [frame for frame, model in captured if model.kind not in DRAWERS]
    count = len(drawn) + bool(listed)
    # A lidar has the most to show, so the first takes four cells when it is alone or has others to go around it.
    large = bool(drawn) and drawn[0][1].kind == "lidar" and count not in (2, 4)
    cell_count = count + 3 * large
    columns = math.ceil(math.sqrt(cell_count))
    rows = math.ceil(cell_count / columns)

    figure = Figure((columns * _PANEL_INCHES[0], rows * _PANEL_INCHES[1]), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    cells = [grid[cell] for cell in itertools.product(range(rows), range(columns)) if not (large and max(cell) < 2)]
    panels = map(figure.add_subfigure, [grid[:2, :2]] * large + cells)
    for frame, model in drawn:
        panel = next(panels)
        panel.suptitle(f"{frame.sensor}  ·  {model.kind}  ·  {frame.start_ns / NS_PER_S:.2f} s")
        DRAWERS[model.kind](panel, frame, model)
    if listed:
        _list_readings(next(panels), listed)
    return figure


def _list_readings(panel: SubFigure, frames: list[Frame]) -> None:
    """For the sensors whose frame is a few numbers."""
    rows = [
        (frame.sensor.rpartition("/")[2] if row == 0 else "", name, f"{_numbers(frame[name])} {_UNITS.get(name, '')}")
        for frame in frames
        for row, name in enumerate(frame.channels)
    ]
    panel.suptitle(f"readings  ·  {frames[0].start_ns / NS_PER_S:.2f} s")
    axes = panel.subplots()
    axes.set_axis_off()
    size = min(9.5, 130 / len(rows))
    text = axes.text(
        0.5,
        0.5,
        format_table(rows),
        family="monospace",
        size=size,
        linespacing=1.9,
        ha="center",
        va="center",
        ma="left",
    )
    text.set_in_layout(False)


def _numbers(values: np.ndarray[Any, Any]) -> str:
    """A lone number gets the digits that a latitude needs."""
    return ", ".join(f"{value:z.3g}" for value in values.ravel()) if values.size > 1 else f"{values.item():z.8g}"
