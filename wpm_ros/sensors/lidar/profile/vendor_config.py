"""The settings that make a lidar stand in for one real unit: its calibration file, and its place on the network."""

import ipaddress
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator

from wpm_ros.attributes.fields import String, StringArray, UInt, UsdType, setting
from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.base.config import SensorConfig
from wpm_ros.sensors.lidar.profile.products import ProductName

LOOPBACK = "127.0.0.1"


def _address(text: str) -> str:
    try:
        return str(ipaddress.IPv4Address(text.strip()))
    except ValueError:
        raise ValueError(f"should be an IPv4 address such as {LOOPBACK}, not {text[:60]!r}") from None


def _addresses(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_address, texts))


def _port(doc: str) -> Any:
    return setting(0, doc, read_only=True, le=65535)


Address = Annotated[String, AfterValidator(_address)]


class VendorConfig(SensorConfig):
    """These settings give a lidar the beams of a real unit, and have it send that unit's packets."""

    product: ProductName = setting(
        "none", "The real lidar whose calibration files it takes, and whose packets it makes.", read_only=True
    )
    calibration: Annotated[String, UsdType("asset")] = setting(
        "",
        "A unit's Ouster metadata JSON, Velodyne YAML or Hesai CSV. It sets the beams, and an Ouster's mode.",
        read_only=True,
    )
    udp_port: UInt = _port("The port to which the vendor's packets are sent. With 0, none are.")
    udp_imu_port: UInt = _port("The port for an Ouster's IMU packets. 0 takes the one after `udp_port`.")
    udp_host: Address = setting(LOOPBACK, "The IPv4 address to which packets are sent.", read_only=True)
    http_port: UInt = _port("The port of an Ouster's HTTP interface, which is 80 on the real one. 0 is off.")
    http_host: Address = setting(
        LOOPBACK, "The IPv4 address of this machine on which that interface listens.", read_only=True
    )
    http_destinations: Annotated[StringArray, AfterValidator(_addresses)] = setting(
        (), "The IPv4 addresses, besides `udp_host`, to which an HTTP request may direct the packets.", read_only=True
    )

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """Validates `values`, with what the calibration file says in place of those that it covers."""
        config = super().from_flat(values)
        if not config.calibration:
            return config
        from wpm_ros.sensors.lidar.profile.calibration.files import calibrated_values

        return super().from_flat({**values, **calibrated_values(Path(config.calibration), config.product)})

    def require_kept(self, stated: Mapping[str, Any]) -> None:
        if not self.calibration:
            return
        accepted = self.flat()
        wanted = self.from_flat({**accepted, **stated, "calibration": ""}).flat()
        if lost := [name for name in stated if name != "calibration" and wanted[name] != accepted[name]]:
            raise ConfigError(f"{', '.join(lost)}: is set by the calibration {self.calibration}; change it there")
