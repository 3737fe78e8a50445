"""How a WPM lidar's attributes compile to a schedule, and which are refused."""

import numpy as np
import pytest

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.profile import limits, rows
from wpm_ros.sensors.lidar.profile.config import LidarConfig


def pattern(name, *emitters):
    """Each emitter is (azimuth, elevation, fire time, channel)."""
    leaves = ("azimuthDeg", "elevationDeg", "fireTimeNs", "channelId")
    return {f"firingPattern.{name}.{leaf}": [row[i] for row in emitters] for i, leaf in enumerate(leaves)}


ONE_ROW = pattern("p001", (0, 0, 0, 1))
TWO_PATTERNS = pattern("p001", (-1, 0, 0, 1), (1, 0, 1000, 2)) | pattern("p002", (0, 0, 0, 2))


def table_of(values, tiles=1):
    return LidarConfig.from_flat(values).compile(tiles)[1]


def test_a_full_turn_fires_both_ends():
    table = table_of({"rotPatternFiringResDeg": 1, **pattern("p001", (0, -1, 0, 1), (0, 1, 1000, 2))})
    ticks = np.repeat(np.arange(360), 2)
    np.testing.assert_allclose(np.degrees(table.azimuths_rad), ticks * 360 / 359)
    np.testing.assert_allclose(np.degrees(table.elevations_rad), [-1, 1] * 360)
    np.testing.assert_array_equal(table.times_ns, np.rint(ticks * 1e8 / 360) + [0, 1000] * 360)
    assert table.channels.tolist() == [1, 2] * 360
    assert table.rings.tolist() == [0, 1] * 360
    assert table.columns.tolist() == ticks.tolist()
    assert not table.patterns.any()
    assert table.scans == (slice(0, 720),)


def test_solid_state_lists_every_pattern_and_fires_one():
    table = table_of({"scanType": "solidState", "firingPatternDwellTicks": 2, **TWO_PATTERNS})
    fired = [table.scans[scan // table.dwell_scans % len(table.scans)] for scan in range(6)]
    assert [table.channels[scan].tolist() for scan in fired] == [[1, 2], [1, 2], [2], [2], [1, 2], [1, 2]]
    assert table.patterns.tolist() == [0, 0, 1]
    assert table.times_ns.tolist() == [0, 1000, 0]
    np.testing.assert_allclose(np.degrees(table.azimuths_rad), [-1, 1, 0])


def test_rotary_patterns_take_turns_of_the_dwell():
    values = {"rotPatternFiringResDeg": 72, "firingPatternDwellTicks": 2, **ONE_ROW, **pattern("p002", (0, 5, 0, 2))}
    assert table_of(values).patterns.tolist() == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(("first", "second"), [("p002", "p010"), ("p10", "p2")])
def test_patterns_are_in_lexicographic_order(first, second):
    values = {"scanType": "solidState", **ONE_ROW, **pattern(second, (0, 0, 0, 30)), **pattern(first, (0, 0, 0, 20))}
    assert table_of(values).channels.tolist() == [1, 20, 30]


def test_subsampling_keeps_the_odd_rows():
    eight = pattern("p001", *((0, row, 0, row) for row in range(8)))
    assert table_of({"scanType": "solidState", "tiledSubSampling": 2, **eight}).channels.tolist() == [1, 3, 5, 7]
    three = {"rotPatternFiringResDeg": 45, **pattern("p001", *((0, row, row, row) for row in range(3)))}
    whole, half = table_of(three), table_of(three | {"tiledSubSampling": 2})
    assert len(whole.times_ns) == 24
    assert half.times_ns.tolist() == whole.times_ns[1::2].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_rows_match_a_plain_unrolling(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 6, random.integers(1, 5)).tolist()
    dwell, ticks, factor = int(random.integers(1, 5)), int(random.integers(5, 40)), int(random.integers(1, 6))
    chosen = [tick // dwell % len(sizes) for tick in range(ticks)]
    every = [(tick, sum(sizes[:rank]) + row) for tick, rank in enumerate(chosen) for row in range(sizes[rank])]
    kept = len(every) // factor
    expected = [every[(2 * j + 1) * len(every) // (2 * kept)] for j in range(kept)]
    assert list(zip(*rows.rotary_rows(sizes, dwell, ticks, factor), strict=True)) == expected


@pytest.mark.parametrize(
    ("values", "azimuths_deg", "times_ms"),
    [
        ({"validStartAzimuthDeg": 350, "validEndAzimuthDeg": 10}, [350, 370], [0, 50]),
        ({"validEndAzimuthDeg": 30, "startAzimuthOffsetDeg": 5}, [5, 20, 35], [0, 100 / 3, 200 / 3]),
        ({"validEndAzimuthDeg": 30, "spin_direction": "clockwise"}, [30, 15, 0], [0, 100 / 3, 200 / 3]),
        ({"validStartAzimuthDeg": 7, "validEndAzimuthDeg": 9}, [7], [0]),
        ({"validEndAzimuthDeg": 20, "sweep": "turn"}, [0, 10, 20], [0, 100 / 36, 200 / 36]),
        ({"rotPatternFiringResDeg": 90, "sweep": "turn"}, [0, 90, 180, 270], [0, 25, 50, 75]),
        ({"rotPatternFiringResDeg": 150, "sweep": "turn"}, [0, 150, 300], [0, 125 / 3, 250 / 3]),
        ({"validEndAzimuthDeg": 20, "instantLidar": True}, [0, 20], [0, 0]),
    ],
)
def test_windows_and_sweeps(values, azimuths_deg, times_ms):
    table = table_of({"rotPatternFiringResDeg": 10, **ONE_ROW, **values})
    np.testing.assert_allclose(np.degrees(table.azimuths_rad), azimuths_deg, atol=1e-9)
    np.testing.assert_allclose(table.times_ns / 1e6, times_ms, atol=1e-6)


@pytest.mark.parametrize("sweep", ["spread", "turn"])
@pytest.mark.parametrize("ticks", [400, 1024, 1800, 3600])
def test_a_resolution_stored_in_32_bits_gains_no_tick(sweep, ticks):
    values = {"rotPatternFiringResDeg": float(np.float32(360 / ticks)), "sweep": sweep, **ONE_ROW}
    assert len(table_of(values).rings) == ticks


def test_the_nod_carries_on_from_scan_to_scan():
    nod = {"nod_amplitude_deg": 20, "nod_rate_hz": 2.5, "nod_scans": 4}
    table = table_of({"rotPatternFiringResDeg": 180, "sweep": "turn", **ONE_ROW, **nod})
    assert table.scans == tuple(slice(first, first + 2) for first in range(0, 8, 2))
    assert table.times_ns.tolist() == [0, 50_000_000] * 4
    np.testing.assert_allclose(np.degrees(table.elevations_rad), 20 * np.sin(np.arange(8) * np.pi / 4), atol=1e-9)


def test_rings_rank_channels_by_mean_elevation():
    emitters = (0, 10, 0, 7), (0, -4, 0, 7), (0, 2, 0, 4294967295), (0, 5, 0, 0)
    table = table_of({"scanType": "solidState", **pattern("p001", *emitters)})
    assert table.rings.tolist() == [1, 1, 0, 2]
    assert table.columns.tolist() == [0, 1, 0, 0]


def test_more_channels_than_ring_numbers_still_have_places_of_their_own():
    count = 70_000
    rings = rows.rank_rings(np.arange(count, dtype=np.uint32), np.linspace(-10, 10, count), np.arange(count))
    columns = rows.count_columns(rings, [slice(0, count)])
    assert (np.diff(rings.astype(int)) >= 0).all()
    assert len(set(zip(rings.tolist(), columns.tolist(), strict=True))) == count


def test_the_default_pattern_starts_as_published():
    default = LidarConfig().firingPattern["p001"]
    assert default.elevationDeg[:3] == (-15, -14.19, -13.39)
    assert (default.azimuthDeg[:3], default.fireTimeNs[:3], default.channelId[:3]) == ((-3,) * 3, (0,) * 3, (1, 2, 3))


def test_only_the_mappings_that_encode_need_a_table():
    assert LidarConfig.from_flat({"intensityMappingType": "nonlinearDecodingOnly"}).intensityMappingEncoding == ()
    for count in (254, 255):
        values = {"intensityMappingType": "nonlinear", "intensityMappingEncoding": [0.5] * count}
        assert len(LidarConfig.from_flat(values).intensityMappingEncoding) == count
    for mapping in ("nonlinear", "nonlinearEncodingOnly"):
        with pytest.raises(ConfigError, match="intensityMappingEncoding: should not be empty"):
            LidarConfig.from_flat({"intensityMappingType": mapping})


def many_patterns(count):
    return {k: v for rank in range(1, count + 1) for k, v in pattern(f"p{rank:03}", (0, 0, 0, 1)).items()}


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"returnProcessingMode": "directDetector", "rayType": "gaussianBeam"}, "rayType: should be idealized"),
        ({"returnProcessingMode": "directMaterial", "maxReturns": 9}, "maxReturns: should be at most 8"),
        ({"maxReturns": 0}, "maxReturns"),
        ({"maxReturns": 256}, "maxReturns"),
        (many_patterns(257), "1 to 256 patterns, not 257"),
    ],
)
def test_a_value_outside_its_range_is_refused_by_name(values, reason):
    with pytest.raises(ConfigError, match=reason):
        LidarConfig.from_flat(values)


def test_the_largest_allowed_values_are_accepted():
    assert table_of({"scanType": "solidState", "maxReturns": 255, **many_patterns(256)}).patterns[-1] == 255
    assert LidarConfig.from_flat({"returnProcessingMode": "directMaterial", "maxReturns": 8}).maxReturns == 8


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"firingPatternDwellTicks": 0}, "firingPatternDwellTicks"),
        ({"frameRate": (0, 1)}, "frameRate: should be positive"),
        ({"frameRate": 0.4}, "TimeOffsetNs ends at 2.147 s"),
        ({"nearRangeM": 200}, "farRangeM: should be greater than nearRangeM"),
        ({"detectorFovHorizontalDeg": 180}, "detectorFovHorizontalDeg"),
        ({"customFrameOfReferenceTrafo": [0] * 5}, "customFrameOfReferenceTrafo"),
        ({"firingPattern.p001.azimuthDeg": [0]}, "firingPattern.p001: .* azimuthDeg has 1, elevationDeg has 128"),
        ({**ONE_ROW, "firingPattern.p001.rangeId": [0, 0]}, "rangeId has 2"),
        (pattern("p001"), "at least one row"),
        (pattern("p001", (float("nan"), 0, 0, 1)), r"azimuthDeg\[0\]"),
        (pattern("1st", (0, 0, 0, 1)), "an instance name"),
        ({"scanType": "solidState", "tiledSubSampling": 2, **TWO_PATTERNS}, "tiledSubSampling: 2 leaves nothing"),
        ({"rotPatternFiringResDeg": 0.01}, "4,608,000 rows, above the limit"),
        ({"rotPatternFiringResDeg": 1e-30, "tiledSubSampling": 4e9}, "rows before subsampling"),
        ({"maxReturns": 40}, "18,432,000 slots, above the limit"),
        ({"tofBinWidthNs": 1e-6}, "one pulse covers more than"),
    ],
)
def test_conflicting_or_oversized_values_are_refused_with_the_reason(values, reason):
    with pytest.raises(ConfigError, match=reason):
        LidarConfig.from_flat(values)


def test_tiles_count_toward_the_slot_limit():
    values = {"scanType": "solidState", "maxReturns": 2}
    assert len(table_of(values, tiles=limits.MAX_SLOTS // 256).rings) == 128
    with pytest.raises(ConfigError, match="65537 tiles"):
        table_of(values, tiles=limits.MAX_SLOTS // 256 + 1)


def test_subsampling_never_builds_the_rows_that_it_drops():
    assert len(table_of({"rotPatternFiringResDeg": 2e-5, "tiledSubSampling": 1_000_000}).rings) == 2304


def test_exactly_eight_model_attributes_are_presentation_only():
    declared = LidarConfig.declarations().values()
    assert {item.name for item in declared if item.presentation and not item.usd_name.startswith("wpm:")} == {
        *("elementsCoordsType", "outputFrameOfReference", "customFrameOfReferenceTrafo"),
        *("outputMotionCompensationState", "intensityProcessing", "intensityMappingType"),
        *("intensityScale", "intensityMappingEncoding"),
    }
