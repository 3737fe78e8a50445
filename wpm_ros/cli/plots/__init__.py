"""Pictures of frames. Each kind of sensor has a `draw(figure, frame, model)` that fills one panel."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import SubFigure

from wpm_ros.cli.plots import acoustic, generic, lidar, nexus
from wpm_ros.frame import Frame

DRAWERS: dict[str, Callable[[SubFigure, Frame, Any], None]] = {
    "lidar": lidar.draw,
    "camera": nexus.draw_camera,
    "thermal_camera": nexus.draw_thermal_camera,
    "acoustic": acoustic.draw,
    "generic": generic.draw,
}
"""By the model's `kind`."""
