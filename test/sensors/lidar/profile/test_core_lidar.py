"""How a Core lidar's attributes compile to a schedule and to the WPM lidar's terms."""

import numpy as np
import pytest

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig


def state(name="s001", count=1, **arrays):
    zeros = {leaf: [0] * count for leaf in ("azimuthDeg", "elevationDeg", "fireTimeNs")}
    return {f"emitterState.{name}.{k}": v for k, v in (zeros | {"channelId": [*range(1, count + 1)]} | arrays).items()}


def compiled(values):
    return CoreLidarConfig.from_flat({"rotPatternFiringResDeg": 90, **state(), **values}).compile()


def wrapped_deg(table):
    return (np.degrees(table.azimuths_rad).round(6) + 180) % 360 - 180


def test_the_window_is_clockwise_and_time_passes_outside_it():
    optics, table = compiled({"rotPatternFiringResDeg": 0.1, "validEndAzimuthDeg": 90})
    np.testing.assert_allclose(np.degrees(table.azimuths_rad), np.linspace(0, -90, 901), atol=1e-9)
    assert table.times_ns[-1] == 25_000_000
    assert optics.beamDivergenceHorDeg == optics.beamDivergenceVerDeg == pytest.approx(0.01153, abs=5e-6)


@pytest.mark.parametrize(
    ("values", "azimuths_deg", "times_ms"),
    [
        ({}, [0, -90, -180, 90], [0, 25, 50, 75]),
        ({"rotationDirection": "CCW"}, [0, 90, -180, -90], [0, 25, 50, 75]),
        ({"startAzimuthOffsetDeg": 10, "validEndAzimuthDeg": 90}, [-10, -100], [0, 25]),
        ({"validStartAzimuthDeg": 270, "validEndAzimuthDeg": 10}, [0, 90], [0, 75]),
        ({"validStartAzimuthDeg": 91, "validEndAzimuthDeg": 181, **state(azimuthDeg=[2])}, [-92], [25]),
        ({"rotPatternFiringResDeg": 150}, [0, -150, 60], [0, 125 / 3, 250 / 3]),
        ({"scanType": "SOLID_STATE", "startAzimuthOffsetDeg": 10, **state(azimuthDeg=[2])}, [-2], [0]),
    ],
)
def test_directions_and_times(values, azimuths_deg, times_ms):
    _, table = compiled(values)
    np.testing.assert_allclose(wrapped_deg(table), azimuths_deg, atol=1e-6)
    np.testing.assert_allclose(table.times_ns / 1e6, times_ms, atol=1e-6)


def test_a_270_degree_scanner_at_a_third_of_a_degree_has_811_rays_centred_ahead():
    window = {"validStartAzimuthDeg": 45, "validEndAzimuthDeg": 315, "startAzimuthOffsetDeg": 180}
    _, table = compiled({"rotPatternFiringResDeg": 0.3333333, "rotationDirection": "CCW", **window})
    np.testing.assert_allclose(wrapped_deg(table), np.linspace(-135, 135, 811), atol=1e-6)


def test_rings_columns_and_states_survive():
    states = state(count=2, elevationDeg=[5, -5]) | state("s002", 2, elevationDeg=[6, -6])
    _, table = compiled({"stateResolutionStep": 3, **states})
    assert table.patterns.tolist() == [0] * 6 + [1] * 2
    assert table.rings.tolist() == [1, 0] * 4
    assert table.columns.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_the_lines_of_a_solid_state_pattern_are_its_rings():
    _, table = compiled({"scanType": "SOLID_STATE", **state(count=4, elevationDeg=[3, 3.1, 0, 0.1], bank=[0, 0, 1, 1])})
    assert (table.rings.tolist(), table.columns.tolist()) == ([1, 1, 0, 0], [0, 1, 0, 1])


def test_emitter_offsets_turn_with_the_head():
    assert compiled(state(horOffsetM=[0], vertOffsetM=[0]))[1].origins_m is None
    _, table = compiled(state(horOffsetM=[0.02], vertOffsetM=[0.1]))
    expected = [(0, 0.02, 0.1), (0.02, 0, 0.1), (0, -0.02, 0.1), (-0.02, 0, 0.1)]
    np.testing.assert_allclose(table.origins_m, expected, atol=1e-12)


def test_range_limits_come_from_regions_or_the_near_and_far_ranges():
    assert compiled({})[0].nearRangeM == 0.4
    assert compiled({"rayType": "UNIFORM_BEAM"})[0].nearRangeM == 0.3
    optics, table = compiled({"rangesMinM": [1], "rangesMaxM": [500]})
    assert (optics.nearRangeM, optics.farRangeM, table.windows_m) == (1, 200, None)
    regions = {"scanType": "SOLID_STATE", "rangesMinM": [0, 5], "rangesMaxM": [10, 50]}
    optics, table = compiled(regions | state(count=2, rangeId=[1, 0]))
    assert table.windows_m.tolist() == [[5, 50], [0.4, 10]]
    assert (optics.nearRangeM, optics.farRangeM) == (0.4, 50)


def test_optics_and_output_take_the_wpm_lidars_terms():
    optics, table = compiled(
        {
            "azimuthErrorMean": 0.1,
            "intensityScalePercent": 100,
            "intensityProcessing": "RAW",
            "outputMotionCompensationState": "COMPENSATED",
            "minReflectionRangeM": 8,
            "rangeOffsetM": 0.05,
            "modelVersion": "1.0.0",
            "point_layout": "velodyne",
        }
    )
    assert (optics.jitterAzimuthMeanDeg, optics.intensityScale, optics.intensityProcessing) == (-0.1, 1, "raw")
    assert (optics.outputMotionCompensationState, optics.minDetectableReflectanceRangeM) == (True, 8)
    assert (optics.peakPowerW, optics.pulseTimeNs, optics.point_layout) == (10, 6, "velodyne")
    assert (table.start_distance_m, table.range_noise_m) == (0.05, 0.02)


def test_a_rate_of_zero_flashes_at_30_hz():
    optics, table = compiled({"frameRate": (0, 1)})
    assert (optics.timing().rate, optics.timing().instant) == (30, True)
    assert not table.times_ns.any()


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"farRangeM": 0.35}, "no range is left between 0.4 m"),
        ({"rangesMinM": [1]}, "rangesMaxM: should be as long as rangesMinM"),
        ({"rangesMinM": [1], "rangesMaxM": [2], **state(rangeId=[1])}, "emitterState.s001.rangeId"),
        (state(vertOffsetM=[0, 0]), "vertOffsetM has 2"),
        ({"beamWaistHorM": 0}, "give both"),
        ({"validStartAzimuthDeg": 10, "validEndAzimuthDeg": 20}, "no emitter fires"),
        ({"rotPatternFiringResDeg": 1e-5}, "above the limit"),
        ({"frameRate": -1}, "frameRate"),
    ],
)
def test_invalid_values_are_refused_with_the_reason(values, reason):
    with pytest.raises(ConfigError, match=reason):
        compiled(values)
