"""Trajectory files in the TUM format: `time x y z qx qy qz qw` a line, in seconds and metres."""

import math
from decimal import Decimal
from pathlib import Path

import numpy as np

from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import MAX_POSITION_M
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S
from wpm_ros.scene.trajectory import Trajectory

MAX_FILE_BYTES = 256 * 2**20
_COLUMNS = "time x y z qx qy qz qw"


def read_tum(path: Path, origin_s: float | None = None) -> Trajectory:
    """The file's poses, with `origin_s` or else its first time at zero. Raises SceneError, naming the line."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SceneError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise SceneError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise SceneError(f"{path}: is not UTF-8 text") from None

    times_ns: list[int] = []
    poses = []
    for number, line in enumerate(lines, 1):
        if fields := line.partition("#")[0].replace(",", " ").split():
            try:
                time_ns, pose = _parse(fields)
                if times_ns and time_ns <= times_ns[-1]:
                    raise ValueError("the time should be later than on the line before")
            except ValueError as error:
                raise SceneError(f"{path}, line {number}: {error}: {line.strip()[:100]!r}") from None
            times_ns.append(time_ns)
            poses.append(pose)
    if not poses:
        raise SceneError(f"{path}: has no poses; a line should be `{_COLUMNS}`")

    origin_ns = times_ns[0] if origin_s is None else round(Decimal(repr(origin_s)) * NS_PER_S)
    positions, rotations = np.hsplit(np.array(poses), [3])
    rotations = rotations / np.linalg.norm(rotations, axis=1, keepdims=True)
    return Trajectory(np.array(times_ns, np.int64) - origin_ns, positions.copy(), rotations)


def _parse(fields: list[str]) -> tuple[int, list[float]]:
    if len(fields) != 8:
        raise ValueError(f"should be the 8 numbers `{_COLUMNS}`, with decimal points, or a comment after #")
    try:
        time_s, *pose = map(float, fields)
    except ValueError:
        raise ValueError(f"should be the numbers `{_COLUMNS}`, or a comment after #") from None
    if not all(map(math.isfinite, [time_s, *pose])):
        raise ValueError("should have only finite numbers")
    if abs(time_s) * NS_PER_S >= MAX_TIME_NS:
        raise ValueError("the time is too large to be in seconds")
    if math.hypot(*pose[:3]) > MAX_POSITION_M:
        raise ValueError(f"the position should be within {MAX_POSITION_M:g} m")
    if abs(math.hypot(*pose[3:]) - 1) > 0.02:
        raise ValueError("the last four numbers should be a unit quaternion")
    # A float holds an epoch time only to 0.2 microseconds, which an IMU would read as acceleration.
    return round(Decimal(fields[0]) * NS_PER_S), pose
