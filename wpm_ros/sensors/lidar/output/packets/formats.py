"""Chooses a lidar's packet format, and refuses a lidar that its packets cannot describe."""

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.output.packets.blocks import BlockFormat
from wpm_ros.sensors.lidar.output.packets.hesai import HesaiFormat
from wpm_ros.sensors.lidar.output.packets.ouster import OusterFormat
from wpm_ros.sensors.lidar.output.packets.sequences import Sweep
from wpm_ros.sensors.lidar.output.packets.velodyne import VelodyneFormat
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.products import PRODUCTS

PacketFormat = BlockFormat | OusterFormat

_REQUIRED = {
    "scanType": "rotary",
    "sweep": "turn",
    "spin_direction": "clockwise",
    "nod_amplitude_deg": 0,
    "spin_rate_hz": 0,
    "fan_deg": (0, 0),
    "instantLidar": False,
    "partialOutputs": False,
}


def packet_format(config: LidarConfig, rows: int, tiles: int) -> PacketFormat:
    """Returns a new format for a lidar with this many rows in a scan. Raises ConfigError."""
    if config.product not in PRODUCTS:
        presets = ", ".join(product.preset for product in PRODUCTS.values())
        raise ConfigError(f"product: is none, so this lidar has no packets; start from one of {presets}")
    try:
        _check(config, tiles)
        sweep = Sweep(config, rows)
        vendor = PRODUCTS[config.product].vendor
        if vendor == "Ouster":
            return OusterFormat(config, sweep)
        return (HesaiFormat if vendor == "Hesai" else VelodyneFormat)(config.product, sweep, config.maxReturns)
    except ConfigError as error:
        raise ConfigError(f"the {config.product}'s packets cannot describe this lidar: {error}") from None


def check_ports(config: LidarConfig, rows: int, tiles: int) -> None:
    """Raises ConfigError unless a lidar that has some port set can serve it."""
    is_ouster = isinstance(packet_format(config, rows, tiles), OusterFormat)
    for name in ("udp_imu_port", "http_port"):
        if getattr(config, name) and not is_ouster:
            raise ConfigError(f"{name}: only an Ouster has one")
        if getattr(config, name) and not config.udp_port:
            raise ConfigError(f"{name}: has no effect without udp_port")
    if is_ouster and config.udp_port == (config.udp_imu_port or 65535):
        raise ConfigError(f"udp_imu_port: should be a port other than {config.udp_port}")


def _check(config: LidarConfig, tiles: int) -> None:
    for name, value in _REQUIRED.items():
        if getattr(config, name) != value:
            raise ConfigError(f"{name}: should be {str(value).lower()}")
    if config.maxReturns > 2:
        raise ConfigError("maxReturns: should be 1 or 2")
    if len(config.firingPattern) > 1:
        raise ConfigError("firingPattern: there should be only one")
    if config.tiledSubSampling > 1 or tiles > 1:
        raise ConfigError("it should have one tile, and no tiledSubSampling")
