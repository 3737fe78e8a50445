"""A known room with a vendor's lidar in it, and calibration files in each vendor's format."""

import json
import socket
import struct

import numpy as np
import yaml

import stages
from wpm_ros.cli.main import main

LOWEST, HIGHEST = np.array([-4.0, -3.0, -1.2]), np.array([7.0, 5.0, 2.0])
"""The room's corners. The lidar is at the origin."""
PANE_X = 2.0


def room(folder, *, pane=False):
    """Saves the room. A glass pane in front of the lidar gives second returns."""
    path = folder / ("glazed.usda" if pane else "room.usda")
    if not path.exists():
        stage = stages.new_stage(path)
        stages.add_box(stage, "/World/Room", tuple((LOWEST + HIGHEST) / 2), tuple(HIGHEST - LOWEST), "concrete")
        if pane:
            stages.add_sheet(stage, "/World/Pane", (PANE_X, 0, 0), (1, 1), "clear_glass")
        stage.Save()
    return path


def wall_errors(points):
    """How far along its ray from the origin each point is from the room's surface."""
    reach = np.max(np.maximum(points / LOWEST, points / HIGHEST), axis=-1)
    return np.abs(np.linalg.norm(points, axis=-1) * (1 - 1 / reach))


def rig(path, preset, calibration=None, **overrides):
    """Saves a rig of one exact lidar, named `top`."""
    sensor = {"name": "top", "preset": preset, "overrides": {"ideal": True, "surfaces": "lambertian", **overrides}}
    if calibration:
        sensor["calibration"] = str(calibration)
    path.write_text(yaml.safe_dump({"sensors": [sensor]}))
    return path


def record(scene, rig_path, pcap, *words, duration=0.2):
    return main(["record", str(scene), "--rig", str(rig_path), "--duration", str(duration), "-o", str(pcap), *words])


def read_pcap(path):
    """Each packet's time in microseconds, port and payload."""
    data, offset, packets = path.read_bytes(), 24, []
    while offset < len(data):
        seconds, microseconds, size, _ = struct.unpack_from("<IIII", data, offset)
        frame = data[offset + 16 : offset + 16 + size]
        packets.append((seconds * 10**6 + microseconds, int.from_bytes(frame[36:38]), frame[42:]))
        offset += 16 + size
    return packets


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listener(host="127.0.0.1", port=0):
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
    udp.bind((host, port))
    udp.settimeout(20)
    return udp


def ouster_file(path, **changes):
    """Saves flat metadata of an imagined OS1-16. A change to None leaves its key out."""
    values = {
        "prod_line": "OS-1-16",
        "prod_sn": "123456789012",
        "initialization_id": 4242,
        "lidar_mode": "512x20",
        "beam_altitude_angles": [20.5 - 2.7 * beam for beam in range(16)],
        "beam_azimuth_angles": [3.1, 0.9, -1.2, -3.3] * 4,
        "lidar_origin_to_beam_origin_mm": 12.163,
        "lidar_to_sensor_transform": [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 36.18, 0, 0, 0, 1],
        "data_format": {"udp_profile_lidar": "RNG19_RFL8_SIG16_NIR16"},
    } | changes
    path.write_text(json.dumps({key: value for key, value in values.items() if value is not None}))
    return path


def velodyne_file(path, count=16, **first_laser):
    """Saves the calibration of an imagined VLP-16."""
    lasers = [
        {
            "laser_id": laser,
            "vert_correction": -0.25 + 0.03 * laser,
            "rot_correction": 0.002 * laser,
            "vert_offset_correction": 0.01 - 0.001 * laser,
        }
        for laser in range(count)
    ]
    lasers[0] |= first_laser
    path.write_text(yaml.safe_dump({"lasers": lasers, "num_lasers": count, "distance_resolution": 0.002}))
    return path


def hesai_text(count=32):
    """The angles of an imagined XT32."""
    rows = [f"{beam + 1},{15.2 - beam:.2f},{0.3 - 0.02 * beam:.2f}\n" for beam in range(count)]
    return "Channel,Elevation,Azimuth\n" + "".join(rows)
