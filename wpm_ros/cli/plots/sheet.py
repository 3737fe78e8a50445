"""Lays the panels of all sensors out in one picture."""

import itertools
import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure, SubFigure

from wpm_ros.cli.tables import format_table
from wpm_ros.core.errors import SceneError
from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import NS_PER_S, to_ns
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.sensor import Job
from wpm_ros.engine.top_view import draw_top_view
from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.base.model import Model

_log = logging.getLogger("wpm_ros")

_MAX_PANELS = 24
_PANEL_INCHES = (6.4, 4.2)
_LONGEST_TITLE = 40
_TOP_VIEW_INCHES = 8.0
_BACKGROUND = "#0d1117"
_STYLE = {"figure.facecolor": _BACKGROUND, "axes.facecolor": _BACKGROUND, "savefig.facecolor": _BACKGROUND}


class Captured(NamedTuple):
    """A frame to draw, with what it came from."""

    frame: Frame
    model: Model[Any]
    kind: SensorKind


def save_captures(engine: Engine, time_s: float, path: Path, *, strict: bool, top_view: bool = False) -> None:
    """Draws each sensor's first capture from `time_s` on. Raises SceneError if there is none."""
    if engine.physics.has_dynamics:
        # Where a body is depends on all that went before.
        engine.reset(0, engine.seed)
        engine.advance(to_ns(time_s), keep=lambda _: 0)
    else:
        engine.reset(to_ns(time_s), engine.seed)
    captured = _first_captures(engine, strict=strict)
    if not captured:
        raise SceneError(f"{engine.scene.source}: no sensor delivers a capture to draw")
    with style.context(["dark_background", _STYLE]):
        figure, top_panel = _compose(captured, top_view)
        if top_panel is not None:
            top_panel.suptitle(f"from above  ·  {time_s:.2f} s")
            draw_top_view(top_panel.subplots(), engine, to_ns(time_s))
        figure.savefig(path, dpi=100)


def _first_captures(engine: Engine, *, strict: bool) -> list[Captured]:
    captured: list[Captured] = []
    for sensor in engine.sensors.values():
        if sensor.model is None:
            continue
        if sensor.kind.plot and sum(bool(item.kind.plot) for item in captured) == _MAX_PANELS:
            _log.warning("%s is not drawn: a picture has at most %d panels", sensor.path, _MAX_PANELS)
        elif (due_ns := sensor.next_due_ns()) is None:
            _log.warning("%s is not drawn: it has reached its frameLimit", sensor.path)
        else:
            if engine.physics.has_dynamics:
                engine.physics.advance(due_ns)
            if (frame := _run(sensor.due(due_ns)[0], strict=strict)) is not None:
                captured.append(Captured(frame, sensor.model, sensor.kind))
    return captured


def _run(job: Job, *, strict: bool) -> Frame | None:
    try:
        return job.run()
    except Exception as error:
        job.report_failure(error, strict=strict)
        return None


def _compose(captured: list[Captured], top_view: bool) -> tuple[Figure, SubFigure | None]:
    """Returns the picture and, with `top_view`, an empty panel on its left."""
    drawn = [item for item in captured if item.kind.plot]
    listed = [item for item in captured if not item.kind.plot]
    count = len(drawn) + bool(listed)
    # A lidar has the most to show, so the first takes four cells when it is alone or has others to go around it.
    large = bool(drawn) and drawn[0].kind.name == "lidar" and count not in (2, 4)
    cell_count = count + 3 * large
    columns = math.ceil(math.sqrt(cell_count))
    rows = math.ceil(cell_count / columns)

    width, height = columns * _PANEL_INCHES[0], rows * _PANEL_INCHES[1]
    figure = Figure((width + top_view * _TOP_VIEW_INCHES, height), layout="constrained")
    top_panel = None
    sheet: Figure | SubFigure = figure
    if top_view:
        halves = figure.add_gridspec(1, 2, width_ratios=(_TOP_VIEW_INCHES, width))
        top_panel, sheet = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    grid = sheet.add_gridspec(rows, columns)
    cells = [grid[cell] for cell in itertools.product(range(rows), range(columns)) if not (large and max(cell) < 2)]
    panels = map(sheet.add_subfigure, [grid[:2, :2]] * large + cells)
    for frame, model, kind in drawn:
        panel = next(panels)
        panel.suptitle(f"{_shortened(frame.sensor)}  ·  {kind.name}  ·  {frame.start_ns / NS_PER_S:.2f} s")
        kind.drawer()(panel, frame, model)
    if listed:
        _list_readings(next(panels), listed)
    return figure, top_panel


def _shortened(path: str) -> str:
    """Returns a prim path that fits over a panel. A robot's sensor lies below a long chain of links."""
    names = path.split("/")
    return "/".join([*names[:3], "…", names[-1]]) if len(path) > _LONGEST_TITLE and len(names) > 4 else path


def _list_readings(panel: SubFigure, captured: list[Captured]) -> None:
    """Lists the readings of the sensors whose frame is a few numbers."""
    rows = [
        (
            frame.sensor.rpartition("/")[2] if row == 0 else "",
            name,
            f"{_numbers(frame[name])} {kind.units.get(name, '')}",
        )
        for frame, _, kind in captured
        for row, name in enumerate(frame.channels)
    ]
    panel.suptitle(f"readings  ·  {captured[0].frame.start_ns / NS_PER_S:.2f} s")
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
    """The values as text. A lone number gets the digits that a latitude needs."""
    return ", ".join(f"{value:z.3g}" for value in values.ravel()) if values.size > 1 else f"{values.item():z.8g}"
