"""A unit's own calibration, in each vendor's format."""

import json

import numpy as np
import pytest

import packet_rooms as rooms
from wpm_ros import ConfigError, SceneError, Simulation

PATTERN = "firingPattern.p001."


def start(file, preset, **settings):
    rig = rooms.rig(file.parent / "rig.yaml", preset, file.name, elementsCoordsType="CARTESIAN", **settings)
    return Simulation(rooms.room(file.parent), rig=rig, strict=True)


def written(path, text):
    path.write_text(text, "utf-8")
    return path


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_ousters_file_gives_its_beams_mode_and_mounting_frame(tmp_path, is_nested):
    file = rooms.ouster_file(tmp_path / "unit.json")
    if is_nested:
        flat = json.loads(file.read_text())
        beams = {key: flat.pop(key) for key in list(flat) if "beam" in key}
        nested = {"beam_intrinsics": beams, "lidar_data_format": flat.pop("data_format"), "sensor_info": flat}
        file.write_text(json.dumps(nested))
    with start(file, "ouster_os1_128") as sim:
        [frame] = sim.step(0.05)
    assert len(frame["Coordinates"]) == 16 * 512
    # The first beam leaves 12.163 mm behind the axis and 36.18 mm up, and points 3.1 degrees clockwise of -x.
    run_m, azimuth, elevation = 4 - 0.012163, np.radians(3.1), np.radians(20.5)
    expected = (-4, run_m * np.tan(azimuth), 0.03618 + run_m / np.cos(azimuth) * np.tan(elevation))
    np.testing.assert_allclose(frame["Coordinates"][0], expected, atol=1e-4)


def test_a_velodynes_file_gives_its_angles_and_heights(tmp_path):
    file = rooms.velodyne_file(tmp_path / "unit.yaml", rot_correction=0.05, vert_correction=0.1)
    with start(file, "velodyne_vlp16") as sim:
        first = sim.step(0.1)[0]["Coordinates"][0]
    np.testing.assert_allclose(first, (7, 7 * np.tan(0.05), 0.01 + 7 / np.cos(0.05) * np.tan(0.1)), atol=1e-4)


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n") + ",,\r\n",
        lambda text: "Unit 7\n\n" + text.replace("Channel", "Laser id").replace(",", ", "),
    ],
)
def test_a_hesais_file_gives_its_angles_however_it_was_saved(tmp_path, saved):
    with start(written(tmp_path / "unit.csv", saved(rooms.hesai_text())), "hesai_xt32") as sim:
        config = sim.config("top")
    np.testing.assert_allclose(config[f"{PATTERN}elevationDeg"], 15.2 - np.arange(32), atol=1e-5)
    np.testing.assert_allclose(config[f"{PATTERN}azimuthDeg"], 0.02 * np.arange(32) - 0.3, atol=1e-5)


def test_a_value_that_the_file_sets_cannot_be_stated_otherwise(tmp_path):
    file = rooms.ouster_file(tmp_path / "unit.json")
    with pytest.raises(SceneError, match=r"maxReturns: is set by the calibration .*unit\.json"):
        start(file, "ouster_os1_64", maxReturns=2)
    with start(file, "ouster_os1_64", frameRate=20) as sim:
        with pytest.raises(ConfigError, match="frameRate: is set by the calibration"):
            sim.update("top", {"frameRate": 10})
        sim.update("top", {"farRangeM": 30})
        assert (sim.config("top")["farRangeM"], sim.config("top")["frameRate"]) == (30, (20, 1))


OS1, VLP16, XT32 = "ouster_os1_64", "velodyne_vlp16", "hesai_xt32"
FAULTS = [
    (OS1, "a.json", lambda path: path, "no such file"),
    (OS1, "a.xml", lambda path: written(path, "<a/>"), "should be an Ouster's .json"),
    (OS1, "a.json", lambda path: written(path, '{"prod_line": '), "not valid JSON.*line 1"),
    (OS1, "a.json", lambda path: written(path, " " * 2**21), "larger than the limit"),
    (OS1, "a.json", lambda path: rooms.ouster_file(path, lidar_mode=None), "lidar_mode: is missing"),
    (OS1, "a.json", lambda path: rooms.ouster_file(path, lidar_mode="9x9"), "lidar_mode: should be one of"),
    (OS1, "a.json", lambda path: rooms.ouster_file(path, beam_azimuth_angles=[0]), "beam_azimuth_angles: is for 1"),
    (OS1, "a.json", lambda path: rooms.ouster_file(path, beam_altitude_angles=[0, np.nan]), r"angles\[1\]: should"),
    (OS1, "a.json", lambda path: rooms.ouster_file(path, lidar_to_sensor_transform=[0] * 16), "half a turn"),
    (OS1, "a.json", lambda path: rooms.ouster_file(path, prod_line="OS-0-16"), "use the preset ouster_os0_128"),
    (OS1, "a.yaml", rooms.velodyne_file, "describes the VLP-16, but this lidar's product is OS-1"),
    (VLP16, "a.yaml", lambda path: rooms.velodyne_file(path, 15), "lasers: 15 of them"),
    (VLP16, "a.yaml", lambda path: rooms.velodyne_file(path, laser_id=1), "laser_id: .* 0 is missing"),
    (VLP16, "a.yaml", lambda path: rooms.velodyne_file(path, vert_correction=-15), r"lasers\[0\].vert_correction"),
    (VLP16, "a.yaml", lambda path: rooms.velodyne_file(path, dist_correction=1.2), "dist_correction: is not simulated"),
    (XT32, "a.csv", lambda path: written(path, rooms.hesai_text(31)), "there are 31 rows"),
    (XT32, "a.csv", lambda path: written(path, rooms.hesai_text().replace("14.20", "x")), "3: elevation: should"),
    (XT32, "a.csv", lambda path: written(path, rooms.hesai_text().replace(".", ",")), "2: has more cells"),
    (XT32, "a.csv", lambda path: written(path, rooms.hesai_text().replace(",", ";")), "with commas between"),
]


@pytest.mark.parametrize(("preset", "name", "make", "message"), FAULTS, ids=[fault[-1] for fault in FAULTS])
def test_a_wrong_or_damaged_file_is_refused_by_name_and_key(tmp_path, preset, name, make, message):
    with pytest.raises(SceneError, match=f"{name}:.*{message}"):
        start(make(tmp_path / name), preset)
