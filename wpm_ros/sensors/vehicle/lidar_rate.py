"""What `NexusLidarAPI` does to the lidar that it is applied to."""

from wpm_ros.scene.data import PrimData, Problem
from wpm_ros.sensors.vehicle.schemas import LIDAR


def lidar_rate(prim: PrimData, own_rate_hz: float | None, problems: list[Problem]) -> float | None:
    """Returns the scans a second that replace the lidar's own rate, if any. `own_rate_hz` is None unless authored.

    A value that is out of range gives None, and the vehicle rules report it.
    """
    rate = prim.attributes.get("nexus:rate")
    if LIDAR.name not in prim.schemas or not isinstance(rate, int | float) or not 0 < rate < float("inf"):
        return None
    rate = float(f"{rate:.7g}")  # What was typed, before USD rounded it to 32 bits.
    if own_rate_hz is not None and abs(own_rate_hz - rate) > 1e-6 * rate:
        message = f"nexus:rate ({rate:g} Hz) replaces the lidar's own rate ({own_rate_hz:g} Hz)"
        problems.append(Problem("warning", prim.path, message, prim.layer))
    return rate
