"""An Ouster's lidar and IMU packets."""

from pathlib import Path
from typing import Any

import anycrc
import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.lidar.output.packets.sequences import Packets, Sequences, Sweep
from wpm_ros.sensors.lidar.profile.calibration.ouster import OusterIdentity, read_ouster_unit
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.products import OUSTER_BEAMS, OUSTER_MODES

COLUMNS_PER_PACKET = 16
IMU_PROFILE = "LEGACY"
IMU_RATE_HZ = 100

_SINGLE, _DUAL, _LOW_RATE = "RNG19_RFL8_SIG16_NIR16", "RNG19_RFL8_SIG16_NIR16_DUAL", "RNG15_RFL8_NIR8"
_PIXELS = {
    _SINGLE: np.dtype(
        [("range", "<u4"), ("reflectivity", "<u2"), ("signal", "<u2"), ("ambient", "<u2"), ("unused", "<u2")]
    ),
    _DUAL: np.dtype([("echoes", "<u4", 2), ("signals", "<u2", 2), ("ambient", "<u2"), ("unused", "<u2")]),
    _LOW_RATE: np.dtype([("range", "<u2"), ("reflectivity", "u1"), ("ambient", "u1")]),
}
_HEADER = np.dtype([("type", "<u2"), ("frame", "<u2"), ("identity", "<u8"), ("unused", "u1", 20)])
_IMU_PACKET = np.dtype([("times_ns", "<u8", 3), ("acceleration_g", "<f4", 3), ("rotation_dps", "<f4", 3)])
_CRC = anycrc.Model("CRC64-XZ")
_FIRST_SERIAL = 990_000_000_000
_STANDARD_GRAVITY_MPS2 = 9.80665


class OusterFormat:
    """An Ouster packet holds 16 columns, each of them one firing of all the beams, with a time of its own."""

    def __init__(self, config: LidarConfig, sweep: Sweep) -> None:
        """Raises ConfigError for a lidar that no metadata could describe."""
        self.config, self.sweep = config, sweep
        # Ouster's SDK tells sensors apart by their serial numbers.
        self.unit = OusterIdentity(prod_sn=_FIRST_SERIAL + config.udp_port)
        if config.calibration:
            self.unit = read_ouster_unit(Path(config.calibration))
        self.mode = f"{360 / sweep.step_deg:g}x{sweep.rate_hz:g}"
        first_column = (180 - sweep.first_deg) / sweep.step_deg
        self.first_column = round(first_column) % sweep.in_turn
        self.profile = _DUAL if config.maxReturns == 2 else _SINGLE
        if self.unit.udp_profile_lidar == _LOW_RATE:
            self.profile = _LOW_RATE
        if self.mode not in OUSTER_MODES:
            raise ConfigError(
                f"rotPatternFiringResDeg and frameRate: should give one of {', '.join(OUSTER_MODES)}, not {self.mode}"
            )
        if sweep.beams not in OUSTER_BEAMS or any(sweep.pattern.fireTimeNs):
            raise ConfigError(f"firingPattern: should have one of {OUSTER_BEAMS} rows, each with a fireTimeNs of 0")
        if abs(first_column - round(first_column)) > 1e-3:
            raise ConfigError(f"validEndAzimuthDeg: should be 180 less a multiple of {sweep.step_deg} degrees")
        if config.beam_focal_m or config.beam_heights_m:
            raise ConfigError("beam_focal_m and beam_heights_m: should be unset")
        pixels = ("pixels", _PIXELS[self.profile], sweep.beams)
        self._column = np.dtype([("time_ns", "<u8"), ("number", "<u2"), ("status", "<u2"), pixels])
        columns = ("columns", self._column, COLUMNS_PER_PACKET)
        self._packet = np.dtype([("header", _HEADER), columns, ("unused", "u1", 24), ("crc", "<u8")])

    def differences(self) -> list[str]:
        """Returns how the packets differ from those that the calibration file describes."""
        ours = {
            "udp_profile_lidar": self.profile,
            "udp_profile_imu": IMU_PROFILE,
            "columns_per_packet": COLUMNS_PER_PACKET,
        }
        theirs = self.unit.model_dump()
        return [f"{key} {value}, not {theirs[key]}" for key, value in ours.items() if theirs[key] not in (value, "")]

    def packets(self, sequences: Sequences, scan: int) -> Packets:
        """Returns the packets of a scan. Columns outside an azimuth window are marked as invalid."""
        skipped = self.first_column % COLUMNS_PER_PACKET
        count = -(-(skipped + self.sweep.count) // COLUMNS_PER_PACKET)
        offsets = np.arange(count * COLUMNS_PER_PACKET) - skipped
        turns, numbers = np.divmod(self.first_column + offsets, self.sweep.in_turn)

        columns = np.zeros(len(offsets), self._column)
        columns["number"] = numbers
        fired = columns[skipped : skipped + self.sweep.count]
        fired["time_ns"] = sequences.times_ns.clip(0)
        fired["status"] = 1
        self._fill(fired["pixels"], sequences)

        packets = np.zeros(count, self._packet)
        packets["columns"] = columns.reshape(count, COLUMNS_PER_PACKET)
        packets["header"]["type"] = 1
        packets["header"]["frame"] = (scan + turns[::COLUMNS_PER_PACKET]) % 2**16
        packets["header"]["identity"] = self.unit.prod_sn << 24 | self.unit.initialization_id
        packets["crc"] = [_CRC.calc(row[:-8].data) for row in packets.view(np.uint8).reshape(count, -1)]
        ends_ns = self.sweep.times_ns(offsets[::COLUMNS_PER_PACKET] + COLUMNS_PER_PACKET)
        return Packets(sequences.times_ns[0] + ends_ns, packets)

    def _fill(self, pixels: NDArray[Any], sequences: Sequences) -> None:
        farthest_mm = 8 * (2**15 - 1) if self.profile == _LOW_RATE else 2**19 - 1
        ranges = np.where(sequences.range_mm <= farthest_mm, sequences.range_mm, 0)
        signals = np.rint(np.minimum(sequences.signal, 0xFFFF))
        ambient = sequences.ambient[..., 0]
        if self.profile == _DUAL:
            echoes = ranges | sequences.reflectivity.astype(np.uint32) << 24
            is_weaker_first = signals[..., :1] < signals[..., 1:]
            pixels["echoes"] = np.where(is_weaker_first, echoes[..., ::-1], echoes)
            pixels["signals"] = np.where(is_weaker_first, signals[..., ::-1], signals)
            pixels["ambient"] = ambient
            return
        pixels["reflectivity"] = sequences.reflectivity[..., 0]
        if self.profile == _LOW_RATE:
            pixels["range"] = (ranges[..., 0] + 4) // 8
            pixels["ambient"] = np.minimum(ambient // 16, 0xFF)
        else:
            pixels["range"] = ranges[..., 0]
            pixels["signal"] = signals[..., 0]
            pixels["ambient"] = ambient


def imu_packets(times_ns: NDArray[np.int64], specific_forces: Floats, angular_velocities: Floats) -> Packets:
    """Returns one packet for each sample, from [samples, 3] readings in m/s^2 and rad/s."""
    packets = np.zeros(len(times_ns), _IMU_PACKET)
    packets["times_ns"] = times_ns[:, None].clip(0)
    packets["acceleration_g"] = specific_forces / _STANDARD_GRAVITY_MPS2
    packets["rotation_dps"] = np.degrees(angular_velocities)
    return Packets(times_ns, packets)
