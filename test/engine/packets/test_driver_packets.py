"""The driver sends a lidar's packets beside its topics."""

import packet_rooms as rooms
from wpm_ros.ros.testing import DriverProcess


def test_the_driver_sends_the_scans_that_it_publishes(tmp_path):
    with rooms.listener() as udp:
        rig = rooms.rig(tmp_path / "rig.yaml", "velodyne_vlp16", udp_port=udp.getsockname()[1])
        with DriverProcess(rooms.room(tmp_path), rig=rig) as driver:
            driver.step(0.1)
            payloads = [udp.recv(2000) for _ in range(75)]
    assert rooms.record(rooms.room(tmp_path), rig, tmp_path / "scan.pcap", duration=0.1) == 0
    assert payloads == [payload for *_, payload in rooms.read_pcap(tmp_path / "scan.pcap")]
