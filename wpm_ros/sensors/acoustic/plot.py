"""An ultrasonic frame as envelopes over range, with the detector's threshold and what it finds."""

import numpy as np
from matplotlib.figure import SubFigure

from wpm_ros.core.frame import Frame
from wpm_ros.sensors.acoustic.arrays import SignalWayArrays
from wpm_ros.sensors.acoustic.model import AcousticModel

MAX_CURVES = 9
"""Only the strongest ways are drawn, since more curves than this could not be told apart."""


def draw(figure: SubFigure, frame: Frame, model: AcousticModel) -> None:
    """Draws the envelopes of the strongest ways against the detector's threshold."""
    ways, names = SignalWayArrays.from_frame(frame), model.topology.mount_names
    middles = ways.ranges_m + ways.range_step_m / 2
    detected = model.detector.detect(ways)
    axes = figure.subplots()

    too_close = np.isneginf(detected)
    echoed = sorted(map(tuple, np.argwhere(ways.valid | too_close)), key=lambda way: -ways.amplitudes[way].max())
    for way in sorted(echoed[:MAX_CURVES]):
        mount, channel = way
        is_cross_echo = ways.valid[way] and not ways.direct[way]
        label = f"{names[ways.transmitter_ids[way]]} to {names[mount]}" if is_cross_echo else names[mount]
        label += f", channel {channel}" if ways.valid.shape[1] > 1 else ""
        label += f": {detected[way]:.2f} m" if np.isfinite(detected[way]) else ""
        label += ": too close" if too_close[way] else ""
        axes.plot(middles, ways.amplitudes[way], linewidth=1.2 if ways.direct[way] else 0.6, label=label)
    if not echoed:
        axes.plot(middles, ways.amplitudes[0, 0], color="grey", linewidth=0.6, label="no echo")
    axes.plot(middles, model.detector.threshold(middles), "--", color="grey", linewidth=1, label="threshold")

    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.set(xlabel="one-way range (m)", ylabel="amplitude", xlim=(0, middles[-1]))
    axes.set_ylim(bottom=min(float(ways.amplitudes.min()), 0))
    title = f"strongest {MAX_CURVES} of {len(echoed)} ways" if len(echoed) > MAX_CURVES else None
    axes.legend(loc="upper right", fontsize="x-small", title=title, title_fontsize="x-small")
