"""The picture of wpm_ros beside its peers."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

_OURS, _THEIRS = "#1f77b4", "#a0a0a0"


def save_chart(file: Path, times_s: Mapping[str, float], machine: str) -> None:
    """Draws a bar for each time, shortest first. Those whose names start with wpm_ros are coloured."""
    names = sorted(times_s, key=times_s.__getitem__, reverse=True)
    figure = Figure((8, 1.3 + 0.4 * len(names)), dpi=110, layout="constrained")
    axes = figure.subplots()
    colors = [_OURS if name.startswith("wpm_ros") else _THEIRS for name in names]
    bars = axes.barh(names, [times_s[name] * 1e3 for name in names], color=colors)
    axes.bar_label(bars, fmt="%.1f ms", padding=3)
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(machine, fontsize=8)
    figure.suptitle("262,144 rays in a town of 993,002 triangles. Shorter is better.")
    figure.savefig(file)
