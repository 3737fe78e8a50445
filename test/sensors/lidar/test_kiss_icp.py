"""A third party's odometry, reading the bag with its own code, tracks a recorded drive. Run with -s for the figures."""

import numpy as np
import pytest
from kiss_icp.config import KISSConfig
from kiss_icp.datasets.rosbag import RosbagDataset
from kiss_icp.kiss_icp import KissICP
from rosbags.highlevel import AnyReader

import stages
from wpm_ros.cli.main import main

pytest.importorskip("rclpy", reason="recording needs ROS 2")

DURATION_S = 17
RIG = """
bases: [{name: base_link, trajectory: drive.tum, ground_truth_topic: ground_truth}]
sensors: [{name: lidar, preset: hesai_xt32, parent: base_link, xyz: [0, 0, 1.8]}]
"""


def drive():
    """TUM rows: from rest to 8 m/s, a right angle to the left, two to the right, and back to rest."""
    times = np.arange(0, DURATION_S + 0.005, 0.01)
    speeds = np.interp(times, [0.3, 3, DURATION_S - 3, DURATION_S - 0.3], [0, 8, 8, 0])
    distances = np.cumsum(speeds) * 0.01
    shares = np.clip((distances[:, None] - [15, 45, 75]) / 20, 0, 1)
    yaws = (shares - np.sin(2 * np.pi * shares) / (2 * np.pi)) @ [1, -1, -1] * np.pi / 2
    x, y = np.cumsum(speeds * [np.cos(yaws), np.sin(yaws)], 1) * 0.01
    zeros = np.zeros_like(x)
    return np.stack([times, x, y, zeros, zeros, zeros, np.sin(yaws / 2), np.cos(yaws / 2)], 1)


def write_town(path, route, seed=0):
    """Houses, cars and trees at random on a flat ground, clear of the route."""
    stage, random = stages.new_stage(path), np.random.default_rng(seed)
    stages.add_ground(stage)
    kinds = {
        "House": (60, (5, 5, 4), (12, 12, 12)),
        "Car": (150, (3.5, 1.6, 1.2), (5, 2, 2.4)),
        "Tree": (300, (0.3, 0.3, 1), (0.6, 0.6, 5)),
    }
    for kind, (count, smallest, largest) in kinds.items():
        for index in range(count):
            size, (x, y) = random.uniform(smallest, largest), random.uniform(route.min(0) - 30, route.max(0) + 30)
            if np.linalg.norm(route - (x, y), axis=1).min() > 3 + np.hypot(*size[:2]) / 2:
                turn = (0, 0, random.uniform(0, 180))
                stages.add_box(stage, f"/World/{kind}{index}", (x, y, size[2] / 2), size, rotation=turn)
                if kind == "Tree":
                    crown = stage.DefinePrim(f"/World/Crown{index}", "Sphere")
                    stages.place(crown, (x, y, size[2]), scale=random.uniform(0.8, 2, 3))
    stage.Save()


def track(bag, deskew):
    """The position at the end of each scan, with KISS-ICP's default settings."""
    config = KISSConfig()
    config.data.deskew, config.mapping.voxel_size = deskew, config.data.max_range / 100
    config.registration.max_num_threads = 1
    odometry, scans = KissICP(config), RosbagDataset(bag, "/lidar/points")
    positions = []
    for index in range(len(scans)):
        odometry.register_frame(*scans[index])
        positions.append(odometry.last_pose[:3, 3])
    return np.array(positions)


def ground_truth(bag):
    with AnyReader([bag]) as reader:
        connections = [connection for connection in reader.connections if connection.topic == "/ground_truth"]
        messages = (reader.deserialize(data, each.msgtype) for each, _, data in reader.messages(connections))
        points = [message.pose.pose.position for message in messages if message.header.stamp.nanosec % 10**8 == 0]
    return np.array([(point.x, point.y, point.z) for point in points[1:]])


def test_kiss_icp_drifts_under_one_percent_and_gains_from_deskewing(tmp_path):
    rows, bag = drive(), tmp_path / "bag"
    np.savetxt(tmp_path / "drive.tum", rows)
    write_town(tmp_path / "town.usda", rows[::10, 1:3])
    (tmp_path / "rig.yaml").write_text(RIG)
    files = [str(tmp_path / "town.usda"), "--rig", str(tmp_path / "rig.yaml"), "-o", str(bag)]
    assert main(["record", *files, "--duration", str(DURATION_S), "--device", "cpu"]) == 0

    truth = ground_truth(bag)
    length_m = np.linalg.norm(np.diff(truth, axis=0), axis=1).sum()
    errors_m = {deskew: np.linalg.norm(track(bag, deskew) - truth, axis=1) for deskew in (True, False)}
    for deskew, errors in errors_m.items():
        print(
            f"deskew {deskew}: {length_m:.0f} m, end point off by {errors[-1]:.2f} m ({errors[-1] / length_m:.2%}), "
            f"mean error {errors.mean():.2f} m"
        )
    assert length_m > 100
    assert errors_m[True][-1] < 0.01 * length_m
    assert errors_m[True][-1] < errors_m[False][-1]
    assert errors_m[True].mean() < errors_m[False].mean()
