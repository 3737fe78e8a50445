import signal
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

import stages
from wpm_ros.cli.main import main
from wpm_ros.engine.sensor import Job
from wpm_ros.sensors.acoustic.config import AcousticConfig

pytest.importorskip("rclpy", reason="recording needs ROS 2")

RIG = """
bases:
  - {name: base_link, trajectory: drive.tum, ground_truth_topic: truth}
sensors:
  - name: lidar
    preset: velodyne_vlp16
    parent: base_link
    xyz: [0.5, 0, 1]
    overrides: {rotPatternFiringResDeg: 2, ideal: true, range_noise_m: 0, jitterAzimuthStdDevDeg: 0}
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A base that drives at 2 m/s toward a wall at x = 10."""
    folder = tmp_path_factory.mktemp("scene")
    stage = stages.new_stage(folder / "scene.usda")
    stages.add_sheet(stage, "/World/Wall", (10, 0, 0), (20, 20))
    stages.add_sensor(stage, "/World/Sonar", "OmniAcoustic", AcousticConfig, position=(9, 0, 1))
    stage.Save()
    (folder / "rig.yaml").write_text(RIG)
    (folder / "drive.tum").write_text("0 0 0 0 0 0 0 1\n2 4 0 0 0 0 0 1\n")
    return [str(folder / "scene.usda"), "--rig", str(folder / "rig.yaml"), "--device", "cpu"]


def record(scene, bag, *options, duration=0.1):
    return main(["record", *scene, "--duration", str(duration), "-o", str(bag), *options])


def read(bag):
    """By the definitions in the bag itself, as a reader without wpm_ros would."""
    topics = defaultdict(list)
    with AnyReader([bag]) as reader:
        for connection, time_ns, data in reader.messages():
            topics[connection.topic].append((time_ns, reader.deserialize(data, connection.msgtype)))
        return topics, {connection.topic: connection for connection in reader.connections}


def ns(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_a_bag_holds_the_sensors_their_frames_and_the_clock(scene, tmp_path):
    assert record(scene, tmp_path / "bag", "--time-origin", "100", duration=0.5) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]
    topics, connections = read(tmp_path / "bag")
    origin = 100 * 10**9

    assert [ns(message.clock) - origin for _, message in topics["/clock"]] == list(range(0, 500_000_001, 10_000_000))
    assert len(topics["/tf"]) == 51 and len(topics["/truth"]) == 26
    for time_ns, message in topics["/tf"]:
        [link] = message.transforms
        assert (link.header.frame_id, link.child_frame_id, ns(link.header.stamp)) == ("world", "base_link", time_ns)
        assert link.transform.translation.x == pytest.approx(2 * (time_ns - origin) / 1e9)
    assert topics["/truth"][-1][1].twist.twist.linear.x == pytest.approx(2)
    [(_, static)] = topics["/tf_static"]
    links = {link.child_frame_id: link for link in static.transforms}
    assert (links["lidar"].header.frame_id, links["lidar"].transform.translation.z) == ("base_link", pytest.approx(1))
    assert connections["/tf_static"].ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL

    assert len(topics["/lidar/points"]) == 5
    for index, (time_ns, cloud) in enumerate(topics["/lidar/points"]):
        assert (ns(cloud.header.stamp), time_ns) == (origin + index * 10**8, origin + (index + 1) * 10**8)
        x, seconds = cloud.data.view(np.float32).reshape(-1, 6)[:, [0, 4]].T
        assert len(x) > 500
        np.testing.assert_allclose(x, 9.5 - 2 * (index / 10 + seconds), atol=1e-3)

    assert connections["/sonar/signal_ways"].msgtype == "wpm_ros/msg/SignalWays"
    assert [message.capture_index for _, message in topics["/sonar/signal_ways"]][:3] == [0, 1, 2]
    assert topics["/sonar/m001/range"][0][1].range == pytest.approx(1, abs=0.05)


def test_one_file_of_one_sensor_repeats_byte_for_byte(scene, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        assert record(scene, tmp_path / name / "bag.mcap", "--sensors", "lidar") == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert set(read(tmp_path / "a" / "bag.mcap")[0]) == {"/clock", "/tf", "/tf_static", "/truth", "/lidar/points"}


def test_a_bag_is_replaced_only_when_asked(scene, tmp_path, capsys):
    bag = tmp_path / "bag"
    assert record(scene, bag) == 0
    before = contents(bag)
    assert record(scene, bag, duration=0.2) == 1
    assert "--overwrite" in capsys.readouterr().err and contents(bag) == before
    assert record(scene, bag, "--overwrite", duration=0.2) == 0
    assert len(read(bag)[0]["/lidar/points"]) == 2
    assert list(tmp_path.iterdir()) == [bag]


def test_what_is_not_a_bag_is_never_replaced(scene, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt"):
        assert record(scene, target, "--overwrite") == 1
        assert "never replaced" in capsys.readouterr().err
    assert contents(tmp_path) == {"notes.txt": b"mine"}


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--sensors", "lidr"], "did you mean lidar?"), (["--time-origin", "3e9"], "at most 2147483647 s")],
)
def test_refusals_write_nothing(scene, tmp_path, capsys, options, message):
    assert record(scene, tmp_path / "bag", *options) == 1
    assert message in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_a_failing_sensor_is_reported_and_stops_no_other(scene, tmp_path, monkeypatch, capture_failures, capsys):
    run = Job.run
    monkeypatch.setattr(
        Job, "run", lambda job, *trace: 1 / 0 if job.sensor.kind.name == "acoustic" else run(job, *trace)
    )
    assert record(scene, tmp_path / "bag") == 1
    assert "captures failed" in capsys.readouterr().err
    assert len(read(tmp_path / "bag")[0]["/lidar/points"]) == 1
    assert record(scene, tmp_path / "strict", "--strict") == 1
    assert "capture 0 failed" in capsys.readouterr().err and not (tmp_path / "strict").exists()
    capture_failures.clear()


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ("asset wpm:body:trajectory = @path.tum@", [], "path.tum, line 2: the time should be later"),
        ('string wpm:body:ground_truth_topic = "ground truth"', [], "'ground truth' is not a topic name"),
        ('def "Shelf" (references = @gone.usda@) {}', ["--strict"], "gone.usda"),
    ],
)
def test_a_good_bag_is_not_replaced_by_a_wrong_one(scene, tmp_path, capsys, settings, options, message):
    assert record(scene, tmp_path / "bag", duration=0) == 0
    before = contents(tmp_path / "bag")
    (tmp_path / "path.tum").write_text("0 0 0 0 0 0 0 1\n0 1 0 0 0 0 0 1\n")
    (tmp_path / "cart.usda").write_text(f'#usda 1.0\ndef Xform "Cart" {{\n{settings}\n}}\n')
    assert record([str(tmp_path / "cart.usda"), *scene], tmp_path / "bag", "--overwrite", *options) == 1
    assert message in capsys.readouterr().err and contents(tmp_path / "bag") == before


def stop_while_writing(scene, bag, number):
    options = ["--duration", "1e6", "-o", bag, "--overwrite", "--sensors", "lidar"]
    # A `nohup` that the tests run under would otherwise be inherited.
    command = ["env", "--default-signal=HUP", sys.executable, "-m", "wpm_ros.cli.main", "record", *scene, *options]
    with subprocess.Popen(command) as process:
        try:
            while not any(file.stat().st_size > 100_000 for file in bag.parent.glob("*.partial-*/*/*/*.mcap")):
                assert process.poll() is None
                time.sleep(0.02)
            process.send_signal(number)
            return process.wait(60)
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_killing_a_recording_leaves_the_old_bag_whole(scene, tmp_path, number):
    assert record(scene, tmp_path / "bag") == 0
    before = contents(tmp_path / "bag")
    assert stop_while_writing(scene, tmp_path / "bag", number) != 0
    assert contents(tmp_path / "bag") == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_closed_terminal_keeps_what_was_recorded(scene, tmp_path, number):
    assert stop_while_writing(scene, tmp_path / "bag", number) == 128 + number
    topics, _ = read(tmp_path / "bag")
    assert len(topics["/lidar/points"]) == ns(topics["/clock"][-1][1].clock) // 10**8 > 0
