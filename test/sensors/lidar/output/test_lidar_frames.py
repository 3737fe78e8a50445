"""What a lidar's frames hold, when they come, and what edits do to them."""

import gc

import numpy as np
import pytest
import warp as wp

from lidars import LIDAR, add_lidar, as_bytes, flash, ranges, rows, scan, spinner, start
from stages import add_box, add_product, add_sheet, add_xform, new_stage
from wpm_ros import ConfigError, Simulation

POINT_CHANNELS = {
    "Coordinates": np.float32,
    "Intensity": np.float32,
    "TimeOffsetNs": np.int32,
    "Flags": np.uint8,
    "ChannelId": np.uint32,
    "MaterialId": np.uint32,
    "EchoId": np.uint8,
    "FiringPatternIndex": np.uint8,
}
COUNT_CHANNELS = {"Counts": np.int32, "TilePointCounts": np.uint64, "TilePointOffsets": np.uint64}
TWO_PATTERNS = flash(firingPatternDwellTicks=2) | rows([-1, 1], 0, [0, 1000]) | rows(channels=[2], pattern="p002")


def room():
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), (14, 10, 6))
    return stage


def busy_room():
    stage = room()
    add_sheet(stage, "/World/Pane", (3, 0, 0), (4, 4), "clear_glass")
    add_sheet(stage, "/World/Mirror", (-3, 0, 0), (3, 3), "mirror", rotation=(0, 0, 30))
    add_box(stage, "/World/Crate", {0: (0, 3, 0), 1: (4, 3, 0)}, 1, "wood", rotation={0: (0, 0, 0), 1: (0, 0, 300)})
    add_xform(stage, "/World/Robot", {0: (0, 0, 0), 1: (1, -2, 0)}, {0: (0, 0, 0), 1: (0, 0, 100)})
    return stage


def test_a_rotary_scan_has_the_default_channels_and_parameters(device):
    frame = scan(start(room(), spinner() | rows(0, [-1, 1], [0, 1000]), device))
    assert {name: frame[name].dtype for name in frame.channels} == POINT_CHANNELS | COUNT_CHANNELS
    assert np.diff(frame["Coordinates"][::2, 0]) % 360 == pytest.approx([360 / 359] * 359, abs=1e-4)
    assert [set(frame[name].tolist()) for name in ("ChannelId", "FiringPatternIndex", "Flags")] == [{1, 2}, {0}, {0x40}]
    expected = {
        "receiversPerTile": 720,
        "maxPoints": 1440,
        "validPointCount": 1440,
        "compactionType": 2,
        "coordsType": 1,
    }
    expected |= {
        "timestampNs": 0,
        "frameStartTimeStampNs": 0,
        "frameEndTimeStampNs": 10**8,
        "modality": 1,
        "frameId": 0,
    }
    assert {name: frame.params[name] for name in expected} == expected


def test_solid_state_patterns_follow_the_clock(device):
    simulation = start(room(), TWO_PATTERNS, device)
    frames = simulation.step(0.6)
    assert [frame["FiringPatternIndex"][0] for frame in frames] == [0, 0, 1, 1, 0, 0]
    assert [frame["ChannelId"].tolist() for frame in frames[1:3]] == [[1, 2], [2]]
    simulation.reset(time=0.4)
    assert scan(simulation)["FiringPatternIndex"][0] == 0
    assert [scan(simulation, firingPatternDwellTicks=1)["FiringPatternIndex"][0] for _ in range(3)] == [1, 0, 1]
    simulation.reset(time=0.1)
    frame = scan(simulation, startTime=0.1)
    assert (frame.index, frame["FiringPatternIndex"][0]) == (0, 1)


def test_dense_output_has_a_slot_for_each_return_of_every_pattern(device):
    frames = start(room(), TWO_PATTERNS | {"includeInvalidPoints": True}, device).step(0.3)
    for frame, valid in zip(frames[1:], ([0, 2], [4]), strict=True):
        assert (frame.params["receiversPerTile"], frame.params["maxPoints"], frame["Counts"][0]) == (3, 6, 6)
        assert frame["FiringPatternIndex"].tolist() == [0, 0, 0, 0, 1, 1]
        assert np.flatnonzero(frame["Flags"]).tolist() == valid
        assert not any(
            np.delete(frame[name], valid, 0).any() for name in POINT_CHANNELS if name != "FiringPatternIndex"
        )
        assert "TilePointCounts" not in frame


def test_rotary_patterns_take_turns(device):
    values = spinner(resolution=72, firingPatternDwellTicks=2) | rows(pattern="p002")
    assert [f["FiringPatternIndex"].tolist() for f in start(room(), values, device).step(0.2)] == [[0, 0, 1, 1, 0]] * 2


def test_compact_is_dense_without_its_empty_slots(device):
    stage = new_stage()
    add_sheet(stage, "/World/Pane", (4, 0, 0), (2, 100), "clear_glass")
    add_sheet(stage, "/World/Wall", (9, 0, 0), (20, 100))
    add_lidar(stage, flash([5, 80, -30], includeInvalidPoints=True))
    add_lidar(stage, {}, "/World/Above", position=(1, 0, 5))
    add_product(stage, [LIDAR, "/World/Above"], "PointCloud")
    simulation = Simulation(stage, device=device)
    dense, compact = scan(simulation), scan(simulation, includeInvalidPoints=False)
    strides = [
        [f.params["tileStridePoints"], f.params["receiverStridePoints"], f["Counts"][0]] for f in (dense, compact)
    ]
    assert strides == [[6, 2, 12], [0, 0, 6]]
    assert (compact["TilePointCounts"].tolist(), compact["TilePointOffsets"].tolist()) == ([3, 3], [0, 3, 6])
    for name in POINT_CHANNELS:
        np.testing.assert_array_equal(compact[name], dense[name][dense["Flags"] > 0])


def test_render_vars_choose_channels(device, caplog):
    stage = room()
    add_product(stage, [LIDAR], "PointCloud", ["Coordinates", "Intensity", "TimeOffsetNs", "echoid"])
    assert set(scan(start(stage, flash(), device)).channels) == {
        "Coordinates",
        "Intensity",
        "TimeOffsetNs",
        "Flags",
        *COUNT_CHANNELS,
    }
    assert "echoid (did you mean EchoId?)" in caplog.text
    add_product(stage, [LIDAR], "PointCloud", ["MaterialId"], "/Render/Second")
    assert {"MaterialId", "Intensity"} < set(scan(Simulation(stage, device=device)).channels)


def test_a_render_var_with_no_point_channel_gives_nothing(device, caplog):
    stage = room()
    add_product(stage, [LIDAR], "PointCloud", ["Counts"])
    assert start(stage, flash(), device).step(1) == []
    assert f"{LIDAR}: channels: the RenderVar should name one of Coordinates" in caplog.text


def test_a_scan_comes_whole_when_it_ends(device):
    simulation = start(room(), spinner(frameRate=20), device)
    assert simulation.step(0.025) == []
    (frame,) = simulation.step(0.025)
    assert (frame.start_ns, frame.end_ns, frame["Counts"][0]) == (0, 50_000_000, 360)


def test_partial_outputs_add_up_to_the_scan(device):
    values = {"rotPatternFiringResDeg": 2, "outputMotionCompensationState": True} | rows(
        0, [-5, 0, 5], [0, 300_000, 9_000_000]
    )
    stage = busy_room()
    add_lidar(stage, values, "/World/Robot/Lidar")
    simulation = Simulation(stage, device=device)
    whole = scan(simulation)
    simulation.reset()
    simulation.update(simulation.sensors[0], {"partialOutputs": True})

    parts = [frame for _ in range(4) for frame in simulation.step(0.03)]

    windows_ms = [
        (part.index, part.params["timestampNs"] // 10**6, part.start_ns // 10**6, part.end_ns // 10**6)
        for part in parts
    ]
    assert windows_ms == [(0, 0, 0, 30), (0, 0, 30, 60), (0, 0, 60, 90), (0, 0, 90, 100), (1, 100, 100, 120)]
    assert all(
        part.start_ns <= part["TimeOffsetNs"].min() <= part["TimeOffsetNs"].max() < part.end_ns for part in parts[:3]
    )
    times = np.concatenate([part["TimeOffsetNs"] for part in parts[:4]])
    joined = np.concatenate([ranges(part) for part in parts[:4]])[np.argsort(times, kind="stable")]
    np.testing.assert_allclose(joined, ranges(whole)[np.argsort(whole["TimeOffsetNs"], kind="stable")], atol=1e-3)


def test_an_instant_scan_sees_one_moment(device):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", {0: (10, 0, 0), 1: (20, 0, 0)})
    simulation = start(stage, flash(0, 0, [0, 50_000_000], instantLidar=True), device)
    frame = scan(simulation)
    assert (frame.start_ns, frame.end_ns, frame.params["timestampNs"]) == (10**8,) * 3
    assert (ranges(frame).tolist(), frame["TimeOffsetNs"].tolist()) == ([11, 11], [0, 0])
    simulation.update(LIDAR, {"partialOutputs": True})
    assert [ranges(frame)[0] for _ in range(2) for frame in simulation.step(0.07)] == pytest.approx([11.7, 12.4])


def test_only_presentation_edits_keep_the_scan_in_progress(device):
    simulation = start(room(), flash(), device)
    simulation.step(0.05)
    simulation.update(LIDAR, {"elementsCoordsType": "CARTESIAN", "intensityScale": 0.1})
    (frame,) = simulation.step(0.1)
    assert (frame.index, *frame["Coordinates"][0], frame["Intensity"][0]) == pytest.approx((0, 7, 0, 0, 0.1))
    simulation.update(LIDAR, rows([90, 180]))
    assert [(frame.index, frame["Counts"][0]) for frame in simulation.step(0.15)] == [(2, 2)]


def test_a_refused_edit_changes_nothing_and_blocks_nothing(device):
    simulation = start(room(), flash(), device)
    before = dict(simulation.config(LIDAR))
    simulation.step(0.05)
    for changes, reason in (
        ({"nearRangeM": 8, "maxReturns": 0}, "maxReturns"),
        ({"nearRangeM": 8, "ignore_prims": ["/World/Nothing"]}, "ignore_prims: the scene has no prim /World/Nothing"),
        ({"nearRangeM": 8, "scan_ring": 1}, "scan_ring: the lidar has rings 0 to 0"),
        ({"nearRangeM": 8, "axes": "ros"}, "axes: cannot change"),
    ):
        with pytest.raises(ConfigError, match=f"^{LIDAR}: {reason}"):
            simulation.update(LIDAR, changes)
    assert simulation.config(LIDAR) == before
    assert [ranges(frame).item() for frame in simulation.step(0.05)] == pytest.approx([7])
    assert not len(ranges(scan(simulation, nearRangeM=8)))


def test_a_cloud_past_the_size_limit_is_refused_even_without_ros(device):
    # An organised cloud is as long as its busiest ring for every ring: here 5,000 x 5,000 cells of 48 bytes.
    channels = np.append(np.arange(1, 5000), np.full(5000, 5000))
    simulation = start(room(), flash(np.zeros(9999), 0, 0, channels, maxReturns=1), device)
    with pytest.raises(ConfigError, match="point_layout: ouster would take 1,200,000,000 bytes"):
        simulation.update(LIDAR, {"point_layout": "ouster"})
    assert scan(simulation)["Counts"][0] == 9999


@pytest.mark.parametrize("ray_type", ["idealized", "gaussianBeam"])
def test_the_same_bytes_for_any_step_thread_count_and_company(device, ray_type, monkeypatch):
    def run(steps, threads, seed=7, company=False):
        monkeypatch.setenv("WPM_THREADS", str(threads))
        stage = busy_room()
        if company:
            add_lidar(stage, spinner(frameRate=7), "/World/Other", position=(900, 0, 0))
        add_lidar(stage, {"rotPatternFiringResDeg": 1.5, "rayType": ray_type}, "/World/Robot/Lidar")
        with Simulation(stage, device=device, seed=seed) as simulation:
            frames = [frame for _ in range(steps) for frame in simulation.step(0.2 / steps)]
        return [as_bytes(frame) for frame in frames if frame.sensor == "/World/Robot/Lidar"]

    first, second = run(1, 1)
    assert first != second
    assert run(25, 3) == run(2, 2, company=True) == [first, second]
    assert run(1, 1, seed=8)[0] != first


def test_frames_stay_valid_after_later_steps(device):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", {0: (10, 0, 0), 1: (20, 0, 0)})
    with start(stage, flash(), device) as simulation:
        kept = [ranges(scan(simulation)) for _ in range(8)]
        simulation.step(1)
    gc.collect()
    assert np.ravel(kept) == pytest.approx(np.arange(10, 18))


def test_channels_can_stay_on_the_device(device):
    simulation = start(busy_room(), spinner([-3, 3]), device)
    on_host = scan(simulation)
    simulation.reset()
    (frame,) = simulation.step(0.1, on_device=True)
    simulation.step(0.3, on_device=True)
    for name in POINT_CHANNELS:
        shared = wp.from_dlpack(frame[name])
        assert shared.device == wp.get_device(device)
        np.testing.assert_array_equal(shared.numpy(), on_host[name])
