"""The presentation attributes, as the pack kernel reads them."""

from typing import Any

import numpy as np
import warp as wp

from wpm_ros.core.rotations import Floats, matrix_from_rpy, quaternion_from_matrix, rigid_transform
from wpm_ros.sensors.lidar.output.kernels import Encoding, RowFacts
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.world.tables import SurfaceTables

_FARTHEST_SHIFT_M = 1e12


def custom_transform(config: LidarConfig) -> Floats:
    """[4, 4], which takes a point from the sensor frame to the CUSTOM one."""
    values = np.array(config.customFrameOfReferenceTrafo)
    return rigid_transform(values[:3].clip(-_FARTHEST_SHIFT_M, _FARTHEST_SHIFT_M), matrix_from_rpy(values[3:]))


class Encoder:
    def __init__(
        self, device: Any, surfaces: SurfaceTables, config: LidarConfig, table: ScheduleTable, tiles: int
    ) -> None:
        self._config = config
        self._transforms = Mirror(device, wp.transform, tiles)
        facts = Mirror(device, RowFacts, len(table.rings))
        # An elevation past a pole is reported from the other side of it.
        past_pole = np.cos(table.elevations_rad) < -1e-9
        facts.host["azimuth_deg"] = 180 - (180 - np.degrees(table.azimuths_rad) - 180 * past_pole) % 360
        facts.host["elevation_deg"] = np.degrees(np.arcsin(np.sin(table.elevations_rad)))
        facts.host["channel"], facts.host["ring"], facts.host["pattern"] = table.channels, table.rings, table.patterns
        facts.push()
        encodes = config.intensityMappingType in ("nonlinear", "nonlinearEncodingOnly")
        lookup = np.array(config.intensityMappingEncoding if encodes else ())

        self.encoding = encoding = Encoding()
        encoding.facts, encoding.transforms = facts.array, self._transforms.array
        encoding.material_ids, encoding.classes = surfaces.material_ids.array, surfaces.classes.array
        encoding.compensates = config.outputMotionCompensationState
        in_own_frame = config.outputFrameOfReference == "SENSOR" and not config.outputMotionCompensationState
        encoding.is_polar = in_own_frame and table.origins_m is None
        encoding.top_ring = int(table.rings.max())
        encoding.is_raw, encoding.scale = config.intensityProcessing == "raw", min(config.intensityScale, 1e36)
        encoding.full_scale_counts = config.bitDepthResolution
        encoding.lookup = Mirror.of(device, float, lookup).array
        encoding.lookup_replaces = len(lookup) >= round(100 * config.intensityScale, 4)

    def update(self, start_poses: Floats, origin: Floats) -> None:
        """`start_poses` are each tile's [4, 4] world pose at the scan's timestamp."""
        config = self._config
        frame = config.outputFrameOfReference
        from_sensor = start_poses if frame == "WORLD" else custom_transform(config) if frame == "CUSTOM" else np.eye(4)
        matrices = np.broadcast_to(from_sensor, start_poses.shape)
        if config.outputMotionCompensationState:
            matrices = matrices @ np.linalg.inv(rigid_transform(start_poses[:, :3, 3] - origin, start_poses[:, :3, :3]))
        self._transforms.host[:] = np.concatenate([matrices[:, :3, 3], quaternion_from_matrix(matrices[:, :3, :3])], 1)
        self._transforms.push()
