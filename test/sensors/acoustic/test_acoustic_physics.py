"""Amplitudes and arrival times against closed forms, and what each attribute does to them."""

import math

import numpy as np
import pytest

import stages
from acoustic_scenes import (
    PATH,
    PLAIN,
    QUIET,
    SPEED_MPS,
    STEP_M,
    add_post,
    capture,
    decibels,
    envelope,
    envelopes,
    facing_sheet,
    mounts,
    sample_of,
    sequence,
    stage_with_sensor,
    wall_stage,
)
from wpm_ros import Simulation
from wpm_ros.sensors.acoustic.signal_chain import AMPLITUDE_SCALE

RANGES_M = np.arange(1, 321) * STEP_M
FAST = QUIET | {"raysPerDeg": 1}
HALF_PERIOD_NS = 1e9 / 51200 / 2
INTERFERING = FAST | {"enableInterference": True}


def image_source(path_length_m, db_per_m=1.700):
    """What the default membrane catches of a pulse spread over 90 by 90 degrees, with no loss at the mirrors."""
    solid_angle = math.pi / 2 * 2 * math.sin(math.pi / 4)
    caught = math.pi * 0.015**2 / (solid_angle * path_length_m**2)
    return AMPLITUDE_SCALE * 513.57 * 0.0025 * caught * 10 ** (-db_per_m * path_length_m / 10)


def echo(amplitudes, path_length_m):
    """The energy that arrives along one path."""
    first = sample_of(path_length_m)
    return amplitudes[first : first + 3].sum()


@pytest.mark.parametrize("distance", [0.5, 2, 5])
def test_a_smooth_wall_echoes_as_its_image_source(device, distance):
    amplitudes = envelope(facing_sheet(device, distance, PLAIN))
    assert np.flatnonzero(amplitudes)[0] == sample_of(2 * distance)
    assert echo(amplitudes, 2 * distance) == pytest.approx(image_source(2 * distance), rel=0.03)


def test_a_cross_echo_comes_from_the_image_source_too(device):
    amplitudes = envelopes(facing_sheet(device, 2, PLAIN | mounts((0, 0, 0), (0, 1, 0))))[1, 0]
    length = math.hypot(4, 1)
    assert np.flatnonzero(amplitudes)[0] == sample_of(length)
    assert echo(amplitudes, length) == pytest.approx(image_source(length), rel=0.05)


def test_a_diffuse_patch_follows_lamberts_law(device):
    stage = stage_with_sensor(PLAIN)
    stages.add_sheet(stage, "/World/Patch", (2, 0, 0), (0.2, 0.2), "calibration_lambertian", rotation=(0, 0, 40))
    # Against a mirror's 1 / (2 r)^2, it catches area cos / r^2 and sends back cos / (pi r^2).
    expected = image_source(4) * 4**2 * 0.04 * math.cos(math.radians(40)) ** 2 / (math.pi * 2**4)
    assert envelope(Simulation(stage, device=device)).sum() == pytest.approx(expected, rel=0.03)


def test_a_post_echoes_as_a_convex_mirror_wherever_it_stands_among_the_rays(device):
    for offset in np.linspace(0, 0.012, 4):
        stage = stage_with_sensor(PLAIN)
        add_post(stage, (2.05, offset, 0), radius=0.05, height=2, base="steel")
        # The divergence factor of a cylindrical mirror.
        expected = image_source(4) / (1 + 2 / 0.05)
        assert echo(envelope(Simulation(stage, device=device)), 4) == pytest.approx(expected, rel=0.15)


def test_amplitudes_converge_as_the_rays_get_denser(device):
    sim = Simulation(wall_stage(QUIET), device=device)
    coarse, default, fine = (envelope(sim, {"raysPerDeg": density}) for density in (1, 3, 9))
    errors = [np.abs(amplitudes - fine).sum() / fine.sum() for amplitudes in (coarse, default)]
    assert errors[1] < errors[0] < 0.05
    assert errors[1] < 0.01


@pytest.mark.parametrize("base", [None, "clear_glass", "concrete"])
@pytest.mark.parametrize("distance", [1, 3])
def test_a_tilted_wall_is_at_least_20_db_weaker(device, base, distance):
    def peak(tilt_deg):
        stage = stage_with_sensor(QUIET)
        stages.add_sheet(stage, "/World/Wall", (distance, 0, 0), base=base, rotation=(0, 0, tilt_deg))
        return envelope(Simulation(stage, device=device)).max()

    assert decibels(peak(0) / peak(60)) >= 20


def test_a_corner_is_as_strong_as_a_wall_and_needs_two_bounces(device):
    stage = stage_with_sensor(PLAIN)
    for name, angle in (("Left", 45), ("Right", -45)):
        stages.add_sheet(stage, f"/World/{name}", (2, 0, 0), base="steel", rotation=(0, 0, angle))
    sim = Simulation(stage, device=device)
    assert echo(envelope(sim), 4) == pytest.approx(image_source(4), rel=0.1)
    assert decibels(echo(envelope(sim, {"traceTreeDepth": 1}), 4) / image_source(4)) < -30


def test_fabric_is_weak(device):
    concrete, fabric = (envelope(facing_sheet(device, 2, FAST, base)).max() for base in ("concrete", "fabric"))
    assert decibels(concrete / fabric) > 20


def test_ghosts_arrive_at_the_lengths_of_their_image_sources(device):
    stage = stage_with_sensor(PLAIN | {"traceTreeDepth": 5})
    stages.add_sheet(stage, "/World/Front", (1, 0, 0), base="steel")
    stages.add_sheet(stage, "/World/Back", (-0.6, 0, 0), base="steel")
    sim = Simulation(stage, device=device)
    deep, shallow = envelope(sim), envelope(sim, {"traceTreeDepth": 2})
    for length in (5.2, 8.4):
        first = sample_of(length)
        assert first - 10 + np.argmax(deep[first - 10 :] > 0.05 * image_source(length)) == first
        assert echo(deep, length) == pytest.approx(image_source(length), rel=0.1)
        assert echo(shallow, length) < 0.01 * image_source(length)


def test_a_screen_hides_an_echo_from_one_receiver_unless_it_is_ignored(device):
    stage = stage_with_sensor(PLAIN | {"raysPerDeg": 1} | mounts((0, 0, 0), (0, 1, 0), (0, -1, 0)))
    stages.add_sheet(stage, "/World/Wall", (2, 0, 0), base="steel")
    stages.add_sheet(stage, "/World/Screen", (0.2, 1, 0), (0.6, 0.6), "fabric")
    stages.add_sheet(stage, "/World/Cover", (0.05, -1, 0), (0.3, 0.3), "plastic")
    sim = Simulation(stage, device=device)
    _, hidden, covered = envelopes(sim)[:, 0].max(axis=1)
    assert hidden < 1e-3 * covered
    assert envelopes(sim, {"ignore_prims": ["/World/Screen"]})[1].max() == pytest.approx(covered, rel=0.05)


@pytest.mark.parametrize(
    ("rotation", "distance"), [((0, 0, 90), 1), ((0, 0, -90), 1.5), ((0, -90, 0), 2), ((0, 90, 0), 2.5)]
)
def test_a_mount_turns_left_with_yaw_and_down_with_pitch(device, rotation, distance):
    stage = stage_with_sensor(FAST | {"sensorMount.m001.rotation": rotation, "azSpanDeg": 20, "elSpanDeg": 20})
    stages.add_box(stage, "/World/Room", (0, -0.25, -0.25), (20, 2.5, 4.5), "steel")
    assert envelope(Simulation(stage, device=device)).argmax() == sample_of(2 * distance)


def test_the_spans_and_the_roll_decide_what_is_lit(device):
    stage = stage_with_sensor(FAST | {"elSpanDeg": 20})
    stages.add_sheet(stage, "/World/Patch", (2, 1, 0), (0.2, 0.2), "brick")
    sim = Simulation(stage, device=device)
    edits = [{}, {"sensorMount.m001.rotation": (90, 0, 0)}, {"elSpanDeg": 90}, {"sensorMount.m001.rotation": (0, 0, 0)}]
    assert [envelope(sim, edit).any() for edit in [*edits, {"azSpanDeg": 20}]] == [True, False, True, True, False]


@pytest.mark.parametrize(
    ("changes", "basic", "interference"),
    [
        ({"membraneDiameter": 0.06}, 4, 4),
        ({"pulsePower": 1027.14}, 2, 1),
        ({"pulseDuration": 0.00125}, 0.5, 0.5),
    ],
)
def test_echoes_scale_with_the_transducer(device, changes, basic, interference):
    for mode, ratio in ((False, basic), (True, interference)):
        sim = facing_sheet(device, 2, FAST | {"enableInterference": mode})
        before = envelope(sim)
        assert envelope(sim, changes) == pytest.approx(ratio * before, rel=1e-5)


@pytest.fixture
def rough_wall(device):
    """It gives both mounts an echo in every sample from 0.3 m on."""
    values = PLAIN | {"azSpanDeg": 180, "elSpanDeg": 10, "raysPerDeg": 6} | mounts((0, 0, 0), (0, 0, 0))
    sim = facing_sheet(device, 0.3, values, "gravel")
    plain = envelopes(sim)[:, 0, 17:]
    assert plain.all()
    return lambda changes: envelopes(sim, changes)[:, 0, 17:] / plain


def test_am_is_louder_close_by_and_from_3_to_4_5_m(rough_wall):
    chirp, am = rough_wall({"closeRange": 1.2})[0], rough_wall({"signalMode": "am"})[0]
    ranges = RANGES_M[17:]
    assert am / chirp == pytest.approx(np.where((ranges < 1.2) | ((ranges >= 3) & (ranges <= 4.5)), 1.5, 1), rel=1e-5)


def test_the_gain_is_a_polynomial_of_the_range(rough_wall):
    assert rough_wall({"gainCoeffs": [4, 0, -1]})[0] == pytest.approx((4 - RANGES_M[17:] ** 2).clip(0), rel=1e-5)


def test_the_close_range_boost_tells_a_mounts_own_pulse_from_anothers(rough_wall):
    changes = {"closeRange": 2, "closeRangeDecay": 1.5, "closeDirectAmpl": 8, "closeDirectAmplBase": 3}
    boosts = rough_wall(changes | {"closeIndirectAmpl": 4, "closeIndirectAmplBase": 5})
    ranges = RANGES_M[17:]
    fade = np.interp(ranges, [1.5, 2], [1, 0])
    for boost, base, peak in zip(boosts, (3, 5), (8, 4), strict=True):
        assert boost == pytest.approx(1 + fade * (base - 1 + peak * (1 - ranges / 2) ** 2), rel=1e-5)


def test_the_directivity_counts_on_the_way_out_and_back(device):
    sim = facing_sheet(device, 2, PLAIN | {"sensorMount.m001.rotation": (0, 0, 30)})
    flat = echo(envelope(sim), 4)
    shaped = echo(envelope(sim, {"directivityCoeffs": [3, -2]}), 4)
    assert shaped / flat == pytest.approx((3 - 2 * math.radians(30)) ** 2, rel=0.01)


def test_a_narrow_band_rings_with_the_same_energy(device):
    sim = facing_sheet(device, 2, PLAIN | {"azSpanDeg": 2, "elSpanDeg": 2})
    sharp, ringing = envelope(sim), envelope(sim, {"bandwidth": 300})
    first = sample_of(4)
    assert ringing.sum() == pytest.approx(sharp.sum(), rel=1e-4)
    assert ringing[first + 12] / ringing[first + 2] == pytest.approx(math.exp(-2 * math.pi * 300 * 1.024e-3), rel=1e-4)


def test_the_air_absorbs_by_frequency_and_humidity_and_its_warmth_moves_the_echo(device):
    sim = facing_sheet(device, 4, PLAIN)
    assert echo(envelope(sim, {"centerFrequency": 40000}), 8) == pytest.approx(image_source(8, 1.318), rel=0.03)
    assert envelope(sim, {"air_humidity_percent": 0}).sum() > 2 * image_source(8, 1.318)
    frame = capture(sim, {"air_temperature_c": -10})
    speed = frame.params["speed_of_sound_mps"]
    assert speed == pytest.approx(SPEED_MPS * math.sqrt(263.15 / 293.15), rel=3e-3)
    assert np.flatnonzero(frame["Amplitudes"])[0] == sample_of(8, speed * 102.4e-6 / 2) > sample_of(8) + 10


def test_a_material_table_changes_the_echo(device, tmp_path):
    (tmp_path / "table.yaml").write_text("bases: {steel: {acoustic: {absorption: 0.75}}}")
    sim = facing_sheet(device, 2, FAST)
    before = envelope(sim).max()
    assert envelope(sim, {"material_table": str(tmp_path / "table.yaml")}).max() == pytest.approx(before / 4, rel=1e-3)


def test_one_pulse_interferes_with_nothing_and_ignores_the_basic_attributes(device):
    sim = Simulation(wall_stage(FAST), device=device)
    basic = envelope(sim)
    ignored = {"sampleDuration": 3e-4, "pulsePower": 1, "gainCoeffs": [], "directivityCoeffs": [], "noiseMax": 9}
    ignored |= dict.fromkeys(("closeRange", "closeRangeDecay", "closeDirectAmpl", "closeDirectAmplBase"), 0.1)
    frame = capture(sim, ignored | {"enableInterference": True})
    assert frame["Amplitudes"] == pytest.approx(basic, rel=1e-6)
    assert (frame.params["sampleDurationUs"], frame.params["range_step_m"]) == (300, pytest.approx(STEP_M))
    with pytest.raises(ValueError, match="basic mode needs"):
        sim.update(PATH, {"enableInterference": False})


@pytest.mark.parametrize(("half_periods", "ratio"), [(0, 4), (0.5, 2), (1, 0), (2, 4), (-1, 0)])
@pytest.mark.parametrize("channels", [[0, 0], [0, 1]])
def test_two_equal_pulses_add_by_their_phase(device, half_periods, ratio, channels):
    sim = Simulation(wall_stage(INTERFERING), device=device)
    single = envelope(sim)
    for amplitudes in envelopes(sim, sequence([0, half_periods * HALF_PERIOD_NS], [0, 0], [0, 0], channels))[0]:
        assert amplitudes == pytest.approx(ratio * single, rel=1e-5, abs=1e-6)


def test_half_a_wavelength_of_path_cancels_too(device):
    distance = 114.3 * STEP_M
    values = INTERFERING | mounts(*[(0, 0, 0)] * 2) | sequence([0, 0], [0, 1], [0, 0], [0, 1])
    sim = facing_sheet(device, distance, values)
    in_phase = envelope(sim).max()
    opposed = envelope(sim, {"sensorMount.m002.position": (-SPEED_MPS / 51200 / 2, 0, 0)}).max()
    assert decibels(in_phase / opposed) > 20


def test_a_way_overhears_earlier_and_later_pulses_only_in_interference_mode(device):
    values = mounts(*[(0, 0, 0)] * 3) | {"rxGroup.g001.receiverIndices": [0], "rxGroup.g002.receiverIndices": [1]}
    sim = facing_sheet(device, 2, FAST | values | sequence([0, 50 * 102_400], [0, 1], [0, 1], [0, 1]))

    def peaks(amplitudes):
        return [
            sample
            for sample in range(1, 319)
            if amplitudes[sample - 1 : sample + 2].argmax() == 1 and amplitudes[sample] > 100
        ]

    own = sample_of(4)
    basic = envelopes(sim)
    assert (peaks(basic[0, 0]), peaks(basic[1, 1])) == ([own], [own])
    mixed = envelopes(sim, {"enableInterference": True})
    assert (peaks(mixed[0, 0]), peaks(mixed[1, 1])) == ([own, own + 50], [own - 50, own])
    assert not mixed[0, 1].any() and not mixed[2].any()


def test_an_earlier_pulse_brings_a_wall_from_beyond_the_last_sample(device):
    frame = capture(facing_sheet(device, 8, INTERFERING | sequence([0, 200 * 102_400], [0, 0], [0, 0], [0, 1])))
    assert frame["Flags"][:2].tolist() == [0, 0x40]
    assert (frame["ChannelIds"][1], frame["TimeOffsetNs"][1]) == (1, 200 * 102_400)
    assert np.flatnonzero(frame["Amplitudes"])[0] == 320 + sample_of(16) - 200
