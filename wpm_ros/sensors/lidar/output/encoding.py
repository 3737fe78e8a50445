"""The presentation attributes, as the pack kernels read them."""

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
    """Returns the [4, 4] transform that takes a point from the sensor frame to the CUSTOM one."""
    values = np.array(config.customFrameOfReferenceTrafo)
    return rigid_transform(values[:3].clip(-_FARTHEST_SHIFT_M, _FARTHEST_SHIFT_M), matrix_from_rpy(values[3:]))


class EncodingTable:
    """An encoding table keeps a lidar's `Encoding` on the device, and its transforms up to date."""

    def __init__(
        self, device: wp.Device, surfaces: SurfaceTables, config: LidarConfig, table: ScheduleTable, tiles: int
    ) -> None:
        self._config, self._surfaces = config, surfaces
        self._transforms = Mirror(device, wp.transform, tiles)
        encodes = config.intensityMappingType in ("nonlinear", "nonlinearEncodingOnly")
        lookup = np.array(config.intensityMappingEncoding if encodes else ())
        in_own_frame = config.outputFrameOfReference == "SENSOR" and not config.outputMotionCompensationState

        encoding = Encoding()
        encoding.facts = _row_facts(device, table)
        encoding.transforms = self._transforms.array
        encoding.material_ids = surfaces.material_ids.array
        encoding.classes = surfaces.classes.array
        encoding.compensates = config.outputMotionCompensationState
        encoding.is_polar = in_own_frame and table.origins_m is None
        encoding.top_ring = table.ring_count - 1
        encoding.is_raw = config.intensityProcessing == "raw"
        encoding.scale = min(config.intensityScale, 1e36)
        encoding.full_scale_counts = config.bitDepthResolution
        encoding.lookup = Mirror.of(device, float, lookup).array
        encoding.lookup_replaces = len(lookup) >= round(100 * config.intensityScale, 4)
        encoding.is_whole = config.has_snr_detector
        encoding.range_offset_m = table.range_offset_m
        self.encoding = encoding

    def update(self, start_poses: Floats, origins: Floats) -> None:
        """Sets the transforms into the output frame, from each tile's [4, 4] world pose at the scan's timestamp."""
        config = self._config
        if self.encoding.classes is not self._surfaces.classes.array:  # Spawned objects have outgrown it.
            self.encoding.classes = self._surfaces.classes.array
        from_sensor = np.eye(4)
        if config.outputFrameOfReference == "WORLD":
            from_sensor = start_poses
        elif config.outputFrameOfReference == "CUSTOM":
            from_sensor = custom_transform(config)
        matrices = np.broadcast_to(from_sensor, start_poses.shape)
        if config.outputMotionCompensationState:
            rebased_poses = rigid_transform(start_poses[:, :3, 3] - origins, start_poses[:, :3, :3])
            matrices = matrices @ np.linalg.inv(rebased_poses)
        self._transforms.host[:, :3] = matrices[:, :3, 3]
        self._transforms.host[:, 3:] = quaternion_from_matrix(matrices[:, :3, :3])
        self._transforms.push()


def _row_facts(device: wp.Device, table: ScheduleTable) -> wp.array[RowFacts]:
    facts = Mirror(device, RowFacts, len(table.rings))
    # An elevation past a pole is reported from the other side of it.
    past_pole = np.cos(table.elevations_rad) < -1e-9
    facts.host["azimuth_deg"] = 180 - (180 - np.degrees(table.azimuths_rad) - 180 * past_pole) % 360
    facts.host["elevation_deg"] = np.degrees(np.arcsin(np.sin(table.elevations_rad)))
    facts.host["channel"] = table.channels
    facts.host["ring"] = table.rings
    facts.host["pattern"] = table.patterns
    facts.push()
    return facts.array
