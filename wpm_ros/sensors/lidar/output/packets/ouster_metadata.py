"""The metadata from which Ouster's software learns how to decode a unit's packets."""

from typing import Any

from wpm_ros.sensors.lidar.output.packets.ouster import COLUMNS_PER_PACKET, IMU_PROFILE, OusterFormat
from wpm_ros.sensors.lidar.profile.calibration.ouster import lidar_to_sensor

FIRMWARE = "ousteros-image-prod-bootes-v3.1.0+20240426041747"
"""Clients choose their HTTP calls by the version in this name."""


def ouster_metadata(lidar: OusterFormat, host: str, port: int, imu_port: int) -> dict[str, Any]:
    """Returns the metadata of the beams that are traced, for packets that go to this host and these ports."""
    config, sweep, unit = lidar.config, lidar.sweep, lidar.unit
    azimuths_deg = [0.0 - angle for angle in sweep.pattern.azimuthDeg]
    radius_mm = round(config.beam_radius_m * 1000, 4)
    window = [lidar.first_column, (lidar.first_column + sweep.count - 1) % sweep.in_turn]
    # In thousandths of a degree, anticlockwise from column 0.
    azimuth_window = [round(360_000 * (1 - column / sweep.in_turn)) for column in reversed(window)]
    profiles = {
        "columns_per_packet": COLUMNS_PER_PACKET,
        "udp_profile_lidar": lidar.profile,
        "udp_profile_imu": IMU_PROFILE,
    }
    return {
        "sensor_info": {
            "prod_line": unit.prod_line or f"{config.product}-{sweep.beams}",
            "prod_pn": unit.prod_pn,
            "prod_sn": str(unit.prod_sn),
            "initialization_id": unit.initialization_id,
            "status": "RUNNING",
            "build_rev": "v3.1.0",
            "image_rev": FIRMWARE,
            "build_date": "2024-04-26T02:34:31Z",
        },
        "beam_intrinsics": {
            "beam_altitude_angles": list(sweep.pattern.elevationDeg),
            "beam_azimuth_angles": azimuths_deg,
            "lidar_origin_to_beam_origin_mm": radius_mm,
            "beam_to_lidar_transform": [1, 0, 0, radius_mm, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1],
        },
        "lidar_intrinsics": {"lidar_to_sensor_transform": lidar_to_sensor(round(config.beam_height_m * 1000, 4))},
        "imu_intrinsics": {"imu_to_sensor_transform": list(unit.imu_to_sensor_transform[:16])},
        "lidar_data_format": {
            "pixels_per_column": sweep.beams,
            "columns_per_frame": sweep.in_turn,
            "column_window": window,
            "pixel_shift_by_row": list(unit.pixel_shift_by_row) or [round(a / sweep.step_deg) for a in azimuths_deg],
            **profiles,
        },
        "config_params": {
            "lidar_mode": lidar.mode,
            "azimuth_window": [0, 360_000] if sweep.count == sweep.in_turn else azimuth_window,
            "operating_mode": "NORMAL",
            "signal_multiplier": 1,
            "timestamp_mode": "TIME_FROM_INTERNAL_OSC",
            "udp_dest": host,
            "udp_port_lidar": port,
            "udp_port_imu": imu_port,
            **profiles,
        },
        "calibration_status": {"reflectivity": {"valid": True, "timestamp": "2024-04-26T02:34:31"}},
    }
