"""The params of a `Contributions` frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.constants import SPEED_OF_LIGHT_MPS, SPEED_OF_SOUND_MPS
from wpm_ros.core.rotations import quaternion_from_matrix
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.generic.channels import AXES
from wpm_ros.sensors.generic.config import GenericConfig
from wpm_ros.sensors.generic.patterns import Elements, Grid

_ALWAYS_ONE = ("numTxPatterns", "numRxPatterns", "numRayPatterns", "numRxGroupMaps")
COUNTS = (*AXES, "maxContributions", "numRx", "numRays", "numGroups", "numTargetRxGroups", *_ALWAYS_ONE)
HINTS = ("wrapCols", "rxFlatIndexEqualsTxFlatIndex")
SELECTORS = ("activeTxPatternIndex", "activeRxPatternIndex", "activeMappingPageIndex")


def slot_shape(config: GenericConfig, tiles: int) -> tuple[int, int, int, int, int]:
    """Returns the lengths of the slots' axes, in the order of `AXES`."""
    return (
        tiles,
        config.active("tx").count,
        config.active("ray").count,
        config.maxBounces,
        config.mapping().group_size(),
    )


def layout_params(config: GenericConfig, tiles: int, elements: Mapping[str, Elements]) -> dict[str, Any]:
    """Returns the params that every frame of a configuration shares. `elements` are the active patterns', by role."""
    shape, groups = slot_shape(config, tiles), config.mapping().receiver_groups()
    tx, rx, ray = config.active("tx"), config.active("rx"), config.active("ray")
    is_one_to_one = config.tx.mappingModes[tx.index] == "1to1"
    params = {
        **dict(zip(AXES, shape, strict=True)),
        **dict.fromkeys(_ALWAYS_ONE, 1),
        **{name: getattr(config, name) for name in SELECTORS},
        "maxContributions": int(np.prod(shape)),
        "numRx": rx.count,
        "numRays": ray.count,
        "numGroups": len(groups),
        "numTargetRxGroups": len(groups),
        "wrapCols": int(isinstance(rx, Grid) and rx.wraps),
        "rxFlatIndexEqualsTxFlatIndex": int(is_one_to_one and (groups[:, shape[-1] // 2] == np.arange(tx.count)).all()),
        "active_ray_pattern_index": ray.index,
        "wavelength_m": config.wavelengthNm / 1e9,
        "wave_speed_mps": SPEED_OF_SOUND_MPS if config.waveType == "mechanical" else SPEED_OF_LIGHT_MPS,
        "receivers": groups,
        "ray_weights": ray.weights().astype(np.float32),
    }
    for role, pattern in (("tx", tx), ("rx", rx), ("ray", ray)):
        params[f"{role}_poses"] = elements[role].poses()
        if isinstance(pattern, Grid):
            description = [0, pattern.count, pattern.rows, pattern.columns, pattern.is_column_major, pattern.wraps]
            params[f"gridShape:{role}:{pattern.index}"] = np.array(description, np.uint32)
    for value in params.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return params


def time_params(capture: Capture) -> dict[str, Any]:
    """Returns the params that number and stamp a capture."""
    return {
        "frameId": capture.index,
        "frameStartTimeStampNs": capture.start_ns,
        "frameEndTimeStampNs": capture.end_ns,
        "timestampNs": capture.end_ns,
    }


def pose_params(end_poses: NDArray[np.float64]) -> dict[str, Any]:
    """Returns the params that give the sensor's poses, from a [tiles, start and end, 4, 4] array."""
    positions = end_poses[0, :, :3, 3].astype(np.float32)
    orientations = quaternion_from_matrix(end_poses[0, :, :3, :3]).astype(np.float32)
    return {
        "frameStartPosM": positions[0],
        "frameEndPosM": positions[1],
        "frameStartOrientation": orientations[0],
        "frameEndOrientation": orientations[1],
        "tile_poses": end_poses.copy(),
    }
