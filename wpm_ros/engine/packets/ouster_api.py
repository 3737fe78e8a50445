"""The answers to the HTTP calls that Ouster's SDK and ROS driver make at start. It opens no socket."""

import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any

from wpm_ros.engine.packets.sender import Sender
from wpm_ros.engine.packets.stream import Destination
from wpm_ros.sensors.lidar.output.packets.ouster_metadata import FIRMWARE

_CONFIG = "/api/v1/sensor/config"
_METADATA = "/api/v1/sensor/metadata"
_PORTS = ("udp_port_lidar", "udp_port_imu")
_WITHOUT_EFFECT = (
    "accel_fsr",
    "gyro_fsr",
    "multipurpose_io_mode",
    "nmea_baud_rate",
    "nmea_ignore_valid_char",
    "nmea_in_polarity",
    "nmea_leap_seconds",
    "phase_lock_offset",
    "sync_pulse_in_polarity",
    "sync_pulse_out_angle",
    "sync_pulse_out_frequency",
    "sync_pulse_out_polarity",
    "sync_pulse_out_pulse_width",
    "timestamp_mode",
)
"""The keys that are stored and shown again, and change no packet."""
_UNSHOWN = {"phase_lock_enable": False, "return_order": "STRONGEST_TO_WEAKEST", "auto_start_flag": 1}
"""The keys that the metadata leaves out, with the only value that each may be given."""


class RefusalError(Exception):
    """A request asks for something that the simulated sensor does not do."""


class OusterApi:
    """This is the configuration of one Ouster, as its HTTP interface shows and changes it.

    A request can move the packets to other ports, and to one of `hosts`. It cannot change what is traced.
    """

    def __init__(
        self, metadata: Callable[[Destination], dict[str, Any]], sender: Sender, hosts: Collection[str]
    ) -> None:
        self._describe, self._sender, self._hosts = metadata, sender, hosts
        self._lock = threading.Lock()
        self._stored: dict[str, Any] = {}
        self._staged: dict[str, Any] = {}

    def get(self, path: str, query: Mapping[str, str]) -> Any:
        """Returns the answer to a GET. Raises KeyError for an unknown path."""
        with self._lock:
            metadata = self._metadata()
            config = metadata["config_params"] | (self._staged if query.get("staging") == "true" else {})
        answers = {
            _CONFIG: config,
            _METADATA: metadata,
            **{f"{_METADATA}/{name}": section for name, section in metadata.items()},
            "/api/v1/system/firmware": {"fw": FIRMWARE},
            "/api/v1/user/data": "",
        }
        return answers[path]

    def post(self, path: str, query: Mapping[str, str], body: Any, caller: str) -> None:
        """Takes all the changes of a POST from the address `caller`, or raises RefusalError and takes none."""
        if path != _CONFIG:
            raise KeyError(path)
        if not isinstance(body, dict):
            raise RefusalError("the body should be a JSON object")
        if body.get("udp_dest") == "@auto":
            body = body | {"udp_dest": caller}
        with self._lock:
            active = self._metadata()["config_params"]
            self._staged |= {key: value for key, value in body.items() if self._may_change(key, value, active)}
            if query.get("reinit", "true") == "true":
                config = active | self._staged
                self._sender.destination = Destination(config["udp_dest"], *(config[key] for key in _PORTS))
                self._stored |= {key: value for key, value in self._staged.items() if key in _WITHOUT_EFFECT}
                self._staged = {}

    def _metadata(self) -> dict[str, Any]:
        metadata = self._describe(self._sender.destination)
        metadata["config_params"] |= self._stored
        return metadata

    def _may_change(self, key: str, value: Any, active: Mapping[str, Any]) -> bool:
        """Tells whether a key is one that requests set. Raises RefusalError for a value that it cannot have."""
        shown = f"{key!r:.60} cannot be {value!r:.60}"
        if key == "udp_dest":
            if not (isinstance(value, str) and value in self._hosts):
                raise RefusalError(f"{shown}, which is neither the lidar's udp_host nor in its http_destinations")
        elif key in _PORTS:
            if type(value) is not int or not 0 < value < 2**16:
                raise RefusalError(f"{shown}, which is not a port")
        elif key not in _WITHOUT_EFFECT:
            fixed = {**_UNSHOWN, **active}
            if key not in fixed:
                raise RefusalError(f"{shown}, since it is not simulated")
            if value != fixed[key]:
                raise RefusalError(f"{shown}: the rig or the calibration file makes it {fixed[key]!r}")
            return False
        return True
