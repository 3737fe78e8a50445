"""Decodes packets with the vendors' libraries, and saves what they find. It runs in their own environment.

`files PCAP...` writes PCAP.npz for each. `live ADDRESS FILE` saves three scans of an Ouster on the network.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import velodyne_decoder
from ouster.sdk import core, open_source, pcap, sensor


def velodyne(path):
    config = velodyne_decoder.Config(min_range=0.1)
    if path.with_suffix(".yaml").exists():
        config.calibration = velodyne_decoder.Calibration.read(str(path.with_suffix(".yaml")))
    scans = list(velodyne_decoder.read_pcap(str(path), config))
    points = np.concatenate([points for _, points in scans])
    times = np.concatenate([stamp.device + points[:, 4].astype(float) for stamp, points in scans])
    return {"points": points[:, :3], "intensity": points[:, 3], "times_s": times, "kinds": points[:, 7]}


def ouster_scans(source, count=None):
    info = source.sensor_info[0]
    frames = [frames[0] for frames in itertools.islice(source, count)]
    found = {name: [frame.field(name) for frame in frames] for name in frames[0].fields}
    for name in {"RANGE", "RANGE2"} & found.keys():
        found[f"{name}_points"] = [core.XYZLut(info)(ranges) for ranges in found[name]]
    return found | {
        "times_ns": [frame.timestamp for frame in frames],
        "frames": [frame.frame_id for frame in frames],
        "destaggered": core.destagger(info, found["RANGE_points"][-1]),
        "serial": info.sn,
    }


def ouster(path):
    found = ouster_scans(open_source(str(path)))
    source = pcap.PcapPacketSource(str(path))
    formats = core.PacketFormat(source.sensor_info[0])
    checks, imu = [], []
    for _, packet in source:
        if isinstance(packet, core.LidarPacket):
            checks.append(formats.crc(packet.buf) == formats.calculate_crc(packet.buf))
        else:
            readers = ("accel_ts", "la_x", "la_y", "la_z", "av_x", "av_y", "av_z")
            imu.append([getattr(formats, f"imu_{name}")(packet.buf) for name in readers])
    return found | {"checks": checks, "imu": imu}


def configure(address):
    """Makes the changes that ouster-ros does with its default parameters."""
    config = core.SensorConfig()
    config.azimuth_window = 0, 360_000
    config.operating_mode = core.OperatingMode.NORMAL
    config.multipurpose_io_mode = core.MultipurposeIOMode.OFF
    config.signal_multiplier = 1.0
    config.phase_lock_enable, config.phase_lock_offset = False, 0
    config.nmea_in_polarity = config.sync_pulse_in_polarity = core.Polarity.ACTIVE_HIGH
    config.sync_pulse_out_polarity = core.Polarity.ACTIVE_LOW
    config.nmea_baud_rate = core.NMEABaudRate.BAUD_9600
    config.nmea_ignore_valid_char, config.nmea_leap_seconds = False, 0
    sensor.set_config(address, config, udp_dest_auto=True)
    assert sensor.get_config(address).sync_pulse_out_polarity == core.Polarity.ACTIVE_LOW


if __name__ == "__main__":
    if sys.argv[1] == "live":
        configure(sys.argv[2])
        np.savez(sys.argv[3], **ouster_scans(open_source(sys.argv[2], timeout=20), 3))
    else:
        for file in map(Path, sys.argv[2:]):
            np.savez(f"{file}.npz", **(ouster(file) if file.with_suffix(".json").exists() else velodyne(file)))
