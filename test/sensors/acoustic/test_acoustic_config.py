"""What needs no tracing: rules, topology, air, the lobe and the detector."""

import math

import numpy as np
import pytest

from wpm_ros import ConfigError
from wpm_ros.acoustic import RangeDetector, SignalWayArrays
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.acoustic.lobe import Directivity, lobe_rays
from wpm_ros.sensors.acoustic.topology import Event, Topology
from wpm_ros.tracing.weather import air


def events(channels, name="seq001"):
    zeros = [0] * len(channels)
    arrays = {"eventTimeNs": zeros, "txSensorId": zeros, "rxGroupId": zeros, "channel": list(channels)}
    return {f"firingSeq.{name}.{leaf}": values for leaf, values in arrays.items()}


def mounts(count):
    return {f"sensorMount.m{number:03}.position": (0, number, 0) for number in range(1, count + 1)}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"signalMode": "FM"}, "signalMode: should be 'CHIRP' or 'AM'"),
        ({"pulsePower": "loud"}, "pulsePower"),
        ({"pulsePower": math.nan}, "pulsePower"),
        ({"sampleDuration": 0}, "sampleDuration"),
        ({"traceTreeDepth": 0}, "traceTreeDepth"),
        ({"raysPerDeg": 4_000_000_000}, "raysPerDeg.*at most 4,194,304"),
        ({"gainCoeffs": []}, "gainCoeffs: basic mode"),
        ({"directivityCoeffs": []}, "directivityCoeffs: basic mode"),
        ({"gainCoeffs": [1] * 33}, "gainCoeffs.*at most 32"),
        ({"firingSeq.seq001.channel": [0, 1]}, "firingSeq.seq001: .*rxGroupId has 1, channel has 2"),
        ({"firingSeq.seq001.txSensorId": [1]}, "firingSeq.seq001.txSensorId: there is no mount 1"),
        ({"firingSeq.seq001.eventTimeNs": [3e9]}, "firingSeq.seq001: eventTimeNs"),
        (events([0, 2]), "firingSeq.seq001.channel: .*without gaps"),
        (events([]), "at least one sequence should have an event"),
        (events([0] * 256), "at most 255 events"),
        ({"rxGroup.g001.receiverIndices": []}, "rxGroup.g001.receiverIndices"),
        ({"rxGroup.g001.receiverIndices": [4]}, "rxGroup.g001.receiverIndices"),
        (mounts(16) | events(range(16)), "256 signal ways"),
        ({"threshold_levels": [1]}, "threshold_ranges_m and threshold_levels"),
        ({"threshold_ranges_m": [2, 1], "threshold_levels": [1, 1]}, "threshold_ranges_m: should increase"),
        ({"air_humidity_percent": 101}, "air_humidity_percent"),
    ],
)
def test_a_refusal_names_the_attribute_and_the_rule(values, words):
    with pytest.raises(ConfigError, match=words):
        AcousticConfig.from_flat(values)


def test_what_lies_on_a_limit_or_is_merely_odd_is_accepted():
    assert Topology(AcousticConfig.from_flat(mounts(15) | events(range(17)))).way_count == 255
    assert AcousticConfig.from_flat(events([1]) | events([0], "seq002")).channel_count() == 2
    assert AcousticConfig.from_flat({"signalMode": "aM"}).signalMode == "AM"
    assert AcousticConfig.from_flat({"gainCoeffs": [], "enableInterference": True}).gainCoeffs == ()


def test_instances_are_ordered_by_name_and_case_does_not_count():
    positions = {"m2": 1, "M10": 2, "M001": 3, "m10": 4, "Left": 5}
    config = AcousticConfig.from_flat({f"sensorMount.{name}.position": (x, 0, 0) for name, x in positions.items()})
    topology = Topology(config)
    assert topology.mount_names == ("Left", "m001", "M10", "m2")
    assert topology.mounts[:, 0, 3].tolist() == [5, 3, 4, 1]


def test_references_to_nothing_are_corrected_and_reported():
    values = {
        "rxGroup.g001.receiverIndices": [1, 7, 0, 1],
        "rxGroup.g002.receiverIndices": [1],
        "firingSeq.seq001.rxGroupId": [2],
    }
    topology = Topology(AcousticConfig.from_flat(mounts(2) | values))
    assert topology.sequences == [(Event(0, 0, (0, 1), 0),)]
    receivers, groups = topology.corrections
    assert receivers.startswith("rxGroup.g001.receiverIndices: removed [7]")
    assert groups.startswith("firingSeq.seq001.rxGroupId: replaced [2] with group 0")


@pytest.mark.parametrize(("frequency_hz", "db_per_m"), [(10_000, 0.1588), (40_000, 1.318), (51_200, 1.700)])
def test_absorption_has_the_values_of_iso_9613(frequency_hz, db_per_m):
    assert air.absorption_db_per_m(frequency_hz, 20, 50) == pytest.approx(db_per_m, rel=1e-3)


def test_speed_of_sound():
    assert air.speed_of_sound(20, 50) == 343.21
    # The textbook rule for dry air. Ours is 0.2 % lower, since 343.21 m/s is the speed in dry air.
    for celsius in (-20, 0, 40):
        assert air.speed_of_sound(celsius, 0) == pytest.approx(331.3 * math.sqrt(1 + celsius / 273.15), rel=2.5e-3)
    assert air.speed_of_sound(20, 100) - air.speed_of_sound(20, 0) == pytest.approx(1.25, abs=0.1)


@pytest.mark.parametrize(("values", "count"), [({"elSpanDeg": 60}, 48_600), ({}, 72_900), ({"azSpanDeg": 0}, 270)])
def test_a_lobe_has_its_rays_and_they_share_the_pulse(values, count):
    config = AcousticConfig.from_flat(values)
    rays = lobe_rays(config.lobe_shape(), (config.azSpanDeg, config.elSpanDeg), Directivity([1]))
    assert len(np.unique(rays, axis=0)) == len(rays) == count
    assert rays[:, 3].sum(dtype=np.float64) == pytest.approx(1, rel=1e-5)
    assert np.degrees(np.abs(np.arcsin(rays[:, 2])).max()) == pytest.approx(config.elSpanDeg / 2, abs=1 / 3)


def test_any_sixteen_rays_in_a_row_are_neighbours():
    directions = lobe_rays((270, 270), (90, 90), Directivity([1]))[:, :3]
    runs = np.lib.stride_tricks.sliding_window_view(directions, 16, axis=0)
    assert np.degrees(np.linalg.norm(runs - runs.mean(axis=-1, keepdims=True), axis=1).max()) < 2


def test_the_detector_takes_the_first_sample_over_the_threshold_after_blanking():
    amplitudes = np.ones((1, 3, 320), np.float32)
    amplitudes[0, 0, [5, 99, 200]] = 1e6, 60, 1e6
    amplitudes[0, 1, [29, 199]] = 60, 11
    flags = np.zeros((1, 3), bool)
    ways = SignalWayArrays(amplitudes, flags, flags, flags.astype(int), flags.astype(int), range_step_m=0.01)
    detector = RangeDetector(blanking_m=0.2, threshold_ranges_m=(0.5, 1.5), threshold_levels=(100, 10))
    assert detector.detect(ways)[0].tolist() == pytest.approx([1.005, 2.005, math.inf])
    assert detector.threshold([0.1, 0.3, 1, 9]).tolist() == [math.inf, 100, 55, 10]
    assert RangeDetector.from_config(AcousticConfig().flat()) == RangeDetector()
    with pytest.raises(ValueError, match="blanking_m"):
        RangeDetector(blanking_m=math.nan)


def test_authoring_the_published_calibration_gives_the_defaults():
    published = {
        "closeRange": 1.423360522414186091,
        "closeRangeDecay": 1.260887305061087815,
        "closeDirectAmpl": 12.655099113296389,
        "closeDirectAmplBase": 1.3868006405050346,
        "closeIndirectAmpl": 17.638103929366554,
        "closeIndirectAmplBase": 1.1213053540018527,
    }
    defaults = AcousticConfig().flat()
    assert AcousticConfig.from_flat(defaults | published).flat() == defaults
