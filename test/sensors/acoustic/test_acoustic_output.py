"""Layout, timing, validity and live edits of the signal ways."""

import logging
import math

import numpy as np
import pytest
from pxr import Sdf

import stages
from acoustic_scenes import (
    PATH,
    QUIET,
    capture,
    envelope,
    facing_sheet,
    mounts,
    sample_of,
    sequence,
    stage_with_sensor,
    wall_stage,
)
from wpm_ros import ConfigError, Simulation
from wpm_ros.acoustic import SignalWayArrays

COARSE = {"raysPerDeg": 1}
METADATA = ("TransmitterIds", "ReceiverIds", "ChannelIds", "TimeOffsetNs", "Flags")
ROW = [(0, 0, 0), (0, 0.2, 0), (0, 0.4, 0)]


def metadata(frame, name):
    ways = frame.params["numSignalWays"]
    assert not frame[name][ways:].any()
    return frame[name][:ways].tolist()


def test_the_default_sensor_has_the_published_layout(device):
    (frame,) = Simulation(stage_with_sensor(), device=device).step(1 / 30)
    expected = {
        "frameId": 0,
        "numSignalWays": 1,
        "numSamplesPerSignalWay": 320,
        "numElements": 320,
        "cycleIndex": 0,
        "centerFrequencyHz": 51200,
        "sampleDurationUs": 102.4,
    }
    assert {name: frame.params[name] for name in expected} == expected
    assert {name: (frame[name].dtype, frame[name].shape) for name in frame.channels} == {
        **dict.fromkeys(("Amplitudes", *METADATA[:3]), (np.float32, (320,))),
        "TimeOffsetNs": (np.int32, (320,)),
        "Flags": (np.uint8, (320,)),
    }
    assert SignalWayArrays.from_frame(frame).ranges_m[[0, 319]] == pytest.approx([0.0175724, 5.62315], rel=1e-5)


def test_the_wall_is_one_sharp_peak(device):
    frame = capture(Simulation(wall_stage(), device=device))
    amplitudes = frame["Amplitudes"]
    assert metadata(frame, "Flags") == [0x40]
    assert np.argmax(amplitudes > 10) == 169
    assert 169 <= amplitudes.argmax() <= 173
    assert amplitudes.max() == pytest.approx(4593, rel=0.01)
    assert np.delete(amplitudes, range(169, 176)).max() < 0.01 * amplitudes.max()


def test_every_mount_has_a_way_on_every_channel(device):
    sim = facing_sheet(device, 2, COARSE | mounts(*ROW))
    frame = capture(sim)
    assert [metadata(frame, name) for name in METADATA] == [[0] * 3, [0, 1, 2], [0] * 3, [0] * 3, [0x40] * 3]

    frame = capture(sim, {"rxGroup.g002.receiverIndices": [2]} | sequence([0, 7], [0, 1], [0, 1], [0, 1]))
    assert (frame.params["numSignalWays"], frame.params["numElements"]) == (6, 1920)
    assert metadata(frame, "Flags") == [0x40, 0, 0x40, 0, 0x40, 0x40]
    assert metadata(frame, "ReceiverIds") == [0, 0, 1, 0, 2, 2]
    ways = SignalWayArrays.from_frame(frame)
    assert ways.direct.tolist() == [[True, False], [False, False], [False, False]]
    assert ways.transmitter_ids[2].tolist() == [0, 1]


def test_both_mounts_of_a_pair_hear_the_one_that_fires(device):
    values = mounts((4, 0.5, 0.5), (4, -0.5, 0.5)) | sequence([0, 5000], [0, 1], [0, 1], [0, 1])
    values |= {f"sensorMount.{name}.rotation": (0, -1, 0) for name in ("m001", "m002")}
    frame = capture(facing_sheet(device, 6, COARSE | values | {"rxGroup.g002.receiverIndices": [0, 1]}))
    assert [metadata(frame, name) for name in METADATA] == [
        [0, 1, 0, 1],
        [0, 0, 1, 1],
        [0, 1, 0, 1],
        [0, 5000, 0, 5000],
        [0x40] * 4,
    ]
    direct, cross = sample_of(4), sample_of(math.hypot(4, 1))
    assert frame["Amplitudes"].reshape(4, 320).argmax(axis=1).tolist() == [direct, cross, cross, direct]


def test_an_array_grows_while_it_runs(device):
    sim = facing_sheet(device, 2, COARSE)
    edits = [
        {},
        {"sensorMount.m002.position": (0, 0.2, 0)},
        {"rxGroup.g001.receiverIndices": [0, 1]},
        sequence([0, 0], [0, 1], [0, 0], [0, 1]),
        {"enableInterference": True},
    ]
    frames = [capture(sim, edit) for edit in edits]
    assert [metadata(frame, "Flags") for frame in frames] == [[64], [64, 0], [64, 64], [64] * 4, [64] * 4]
    assert [frame.params["frameId"] for frame in frames] == [0, 1, 2, 3, 4]


def test_sequences_take_turns(device):
    values = mounts(*ROW[:2]) | sequence([0], [1], [0], [1], "seq002") | sequence([], [], [], [], "seq003")
    frames = facing_sheet(device, 2, COARSE | values).step(4 / 30)
    assert [frame.params["cycleIndex"] for frame in frames] == [0, 1, 2, 0]
    assert [metadata(frame, "Flags") for frame in frames[:3]] == [[64, 0, 64, 0], [0, 64, 0, 64], [0] * 4]


def test_the_schedule_is_the_shared_one_and_no_rate_means_30_hz(device):
    values = COARSE | {"frameRate": (0, 1), "startTime": (1, 10), "frameLimit": 2}
    frames = Simulation(stage_with_sensor(values), device=device).step(1)
    assert [frame.start_ns for frame in frames] == [100_000_000, 133_333_333]


def test_an_empty_scene_gives_only_noise(device):
    sim = Simulation(stage_with_sensor(COARSE | sequence([9], [0], [0], [0])), device=device)
    first, second = sim.step(2 / 30)
    assert not any(first[name].any() for name in METADATA)
    assert 0.3 <= first["Amplitudes"].min() < 0.4 and 1.6 < first["Amplitudes"].max() <= 1.7
    assert (first["Amplitudes"] != second["Amplitudes"]).all()
    noise = envelope(sim, {"noiseMin": 5, "noiseMax": 6})
    assert 5 <= noise.min() < 5.1 and 5.9 < noise.max() <= 6
    assert not envelope(sim, {"enableInterference": True}).any()


def test_edits_are_reported_in_the_next_frame(device):
    frame = capture(facing_sheet(device, 2, COARSE), {"centerFrequency": 40000, "sampleDuration": 2e-4})
    assert (frame.params["centerFrequencyHz"], frame.params["sampleDurationUs"]) == (40000, 200)
    assert frame["Amplitudes"].shape == (320,)
    assert frame["Amplitudes"].argmax() == sample_of(4, 343.21 * 1e-4)


@pytest.mark.parametrize(("distance", "heard"), [(0.09, False), (0.11, True), (19.5, True), (20.5, False)])
def test_echoes_come_from_a_tenth_of_a_metre_to_twenty(device, distance, heard):
    values = {"azSpanDeg": 20, "elSpanDeg": 20, "sampleDuration": 5e-4}
    too_close = distance < 0.15
    assert metadata(capture(facing_sheet(device, distance, values)), "Flags") == [0x40 * heard + too_close]


def test_events_that_share_a_way_add_up_under_the_first_that_echoed(device):
    values = mounts(*[(0, 0, 0)] * 3) | {"sensorMount.m001.rotation": (0, 0, 180), "rxGroup.g001.receiverIndices": [1]}
    sim = facing_sheet(device, 2, COARSE | QUIET | values | sequence([0], [1], [0], [0]))
    single = capture(sim)["Amplitudes"]
    frame = capture(sim, sequence([1e6, 2e6, 3e6], [0, 2, 1], [0] * 3, [0] * 3))
    assert frame["Amplitudes"] == pytest.approx(2 * single, rel=1e-6)
    assert (frame["TransmitterIds"][1], frame["TimeOffsetNs"][1]) == (2, 2_000_000)


def test_each_event_sees_sensor_and_scene_at_its_own_time(device):
    values = COARSE | {"frameRate": 10} | sequence([0, 5e7, 9e8], [0] * 3, [0] * 3, [0, 1, 2])
    stage = stage_with_sensor(values, {0: (0, 0, 0), 1: (4, 0, 0)})
    stages.add_sheet(stage, "/World/Wall", {0: (3, 0, 0), 1: (-3, 0, 0)}, base="steel")
    peaks = capture(Simulation(stage, device=device))["Amplitudes"].reshape(3, 320).argmax(axis=1)
    assert peaks.tolist() == [sample_of(6), sample_of(5), sample_of(4)]


def test_output_is_the_same_for_any_thread_count_and_step(monkeypatch):
    values = mounts(*ROW) | {"raysPerDeg": 2} | sequence([0, 4e6], [0, 2], [0, 0], [0, 1])

    def run(threads, steps, seed=0):
        monkeypatch.setenv("WPM_THREADS", str(threads))
        stage = wall_stage(values)
        stages.add_box(stage, "/World/Cart", {0: (2, -1, 0.3), 1: (1, 1, 0.3)}, 0.5, "wood", rotation=(0, 0, 20))
        with Simulation(stage, device="cpu", seed=seed) as sim:
            return [frame["Amplitudes"].tobytes() for _ in range(steps) for frame in sim.step(0.2 / steps)]

    reference = run(1, 1)
    assert len(reference) == 2
    assert run(5, 8) == reference
    assert run(1, 1, seed=1) != reference


@pytest.mark.parametrize("live", [False, True])
def test_corrections_are_logged_as_errors_and_the_sensor_runs(device, caplog, live):
    values = {"rxGroup.g001.receiverIndices": [0, 3], "firingSeq.seq001.rxGroupId": [5]}
    with caplog.at_level(logging.ERROR, "wpm_ros"):
        frame = capture(facing_sheet(device, 2, COARSE | ({} if live else values)), values)
    assert "rxGroup.g001.receiverIndices: removed [3]" in caplog.text
    assert "firingSeq.seq001.rxGroupId: replaced [5] with group 0" in caplog.text
    assert metadata(frame, "Flags") == [0x40]


def test_an_invalid_sensor_waits_for_a_valid_edit_and_a_refused_one_changes_nothing(device):
    sim = facing_sheet(device, 2, COARSE | QUIET | {"firingSeq.seq001.txSensorId": [1]})
    assert sim.step(0.1) == []
    before = envelope(sim, {"firingSeq.seq001.txSensorId": [0]})
    with pytest.raises(ConfigError, match=r"raysPerDeg and firingSeq: .* 268,435,456"):
        sim.update(PATH, {"raysPerDeg": 20} | sequence(*[[0] * 100] * 4))
    assert before.any() and (envelope(sim) == before).all()


def test_usd_instance_names_ignore_case(device):
    stage = stage_with_sensor({"sensorMount.m002.position": (0, 1, 0)})
    prim = stage.GetPrimAtPath(PATH)
    prim.AddAppliedSchema("OmniSensorWpmAcousticSensorMountAPI:M002")
    prim.CreateAttribute("omni:sensor:WpmAcoustic:sensorMount:M001:position", Sdf.ValueTypeNames.Float3).Set((1, 0, 0))
    config = Simulation(stage, device=device).config(PATH)
    positions = {name: value for name, value in config.items() if name.endswith("position")}
    assert positions == {"sensorMount.m001.position": (1, 0, 0), "sensorMount.m002.position": (0, 1, 0)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("interference", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        dict.fromkeys(("pulsePower", "pulseDuration", "membraneDiameter", "closeDirectAmpl", "noiseMax"), 3e38)
        | {"gainCoeffs": [3e38] * 32, "directivityCoeffs": [3e38] * 32, "sampleDuration": 0.01, "signalMode": "AM"},
        {"centerFrequency": 1e-30, "bandwidth": 1e-30, "closeRange": 1e-30, "noiseMin": -3e38},
        {"centerFrequency": 3e38, "bandwidth": 3e38, "sampleDuration": 1e-7, "closeRangeDecay": -3e38},
        {"directivityCoeffs": [-1], "pulsePower": 0, "membraneDiameter": 0},
        {"azSpanDeg": 0, "elSpanDeg": 0, "traceTreeDepth": 16, "sampleDuration": 1, "closeDirectAmplBase": -5},
        sequence([-2e9, 2e9], [0, 0], [0, 0], [0, 0]) | {"azSpanDeg": 360, "elSpanDeg": 180},
    ],
)
def test_implausible_values_give_finite_output(device, values, interference):
    sim = facing_sheet(device, 1, COARSE | values | {"enableInterference": interference})
    assert np.isfinite(capture(sim)["Amplitudes"]).all()
