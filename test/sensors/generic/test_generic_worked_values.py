"""The published layouts, valid counts and powers of the generic model."""

import logging
import math

import numpy as np
import pytest

import stages
from generic_recipes import (
    BEAM,
    DEPTH,
    MECHANICAL,
    MIXED,
    MULTISTATIC,
    SENSOR,
    add_generic,
    along_y,
    grid,
    next_frame,
    one_group,
    recipe,
    room,
    shaped,
    simulate,
    trace,
)
from wpm_ros import ConfigError, Simulation
from wpm_ros.generic import ContributionArrays

FAN = grid("SPHERICAL", 1, (0, 0), 3, (-5, 5))


def shape(frame):
    return tuple(frame.params[name] for name in ("numTiles", "numTx", "raysPerTx", "maxBounces", "groupSize"))


def selectors(frame):
    return [frame.params[f"active{name}Index"] for name in ("TxPattern", "RxPattern", "MappingPage")]


def select(tx, rx, page):
    return {"activeTxPatternIndex": tx, "activeRxPatternIndex": rx, "activeMappingPageIndex": page}


def with_channels(device, values, channels):
    stage = add_generic(room(), values)
    stages.add_product(stage, [SENSOR], "Contributions", channels)
    return Simulation(stage, device=device)


def test_slots_run_over_transmitters_rays_bounces_and_receivers(device):
    frame = trace(device, recipe(along_y(-1, 1), along_y(-2, 2), FAN, "nton", maxBounces=2))
    assert shape(frame) == (1, 2, 3, 2, 2) and frame.params["maxContributions"] == frame["Valid"].sum() == 24
    tx, ray, bounce, slot = np.unravel_index(np.arange(24), (2, 3, 2, 2))
    y = (2 * tx - 1) + (11 + 22 * bounce) * np.tan(np.radians(5 * (ray - 1)))
    np.testing.assert_allclose(frame["HitPosWorld"], np.stack([11 - 22 * bounce, y, 0 * y], 1), atol=1e-3)
    np.testing.assert_allclose(frame["RxRelativePosM"][:, 1], y - (4 * slot - 2), atol=1e-3)
    np.testing.assert_array_equal(frame["NumBounces"], bounce + 1)


def test_a_group_keeps_its_order_and_its_duplicates(device):
    frame = trace(device, recipe(rx=along_y(0, 1, 2)) | one_group(2, 0, 2))
    assert frame.params["groupSize"] == 3
    np.testing.assert_allclose(frame["RxRelativePosM"][:, 1], [-2, 0, -2], atol=1e-3)


def test_a_spherical_grid_samples_depth(device):
    frame = trace(device, DEPTH)
    assert shape(frame) == (1, 15, 1, 1, 1) and frame["Valid"].all()
    cosines = np.outer(np.cos(np.radians([-10, 0, 10])), np.cos(np.radians([-20, -10, 0, 10, 20]))).ravel()
    np.testing.assert_allclose(frame["RoundTripDistanceM"] / 2, 11 / cosines, atol=1e-3)
    np.testing.assert_allclose(frame["CosAngle"], cosines, atol=1e-5)
    np.testing.assert_allclose(frame["RxRelativePosM"], np.outer(11 / cosines, [1, 0, 0]), atol=1e-3)
    assert (frame["HitPosSensorM"][0, 1:] < 0).all() and frame["HitPosSensorM"][4, 1] > 0


def test_a_planar_grid_casts_parallel_rays(device):
    planar = grid("PLANAR", 3, (-1, 1), 5, (-2, 2))
    frame = trace(device, recipe(planar, planar))
    np.testing.assert_allclose(frame["RoundTripDistanceM"], np.full(15, 22), atol=1e-3)
    np.testing.assert_allclose(frame["HitPosWorld"], [(11, y, z) for z in (-1, 0, 1) for y in range(-2, 3)], atol=1e-3)


def test_a_cylindrical_grid_starts_on_the_z_axis(device):
    cylinder = grid("CYLINDRICAL", 3, (-1, 1), 5, (-20, 20))
    expected = [(11, 11 * math.tan(math.radians(angle)), z) for z in (-1, 0, 1) for angle in range(-20, 21, 10)]
    np.testing.assert_allclose(trace(device, recipe(cylinder, cylinder))["HitPosWorld"], expected, atol=1e-3)


def test_a_full_circle_leaves_out_its_end_angle_but_not_its_end_time(device):
    circle = ("SPHERICAL", 4, (-10, 10), 16, (-180, 180), "columnMajor")
    frame = trace(device, recipe(grid(*circle, startTimeOffsetsNs=0, endTimeOffsetsNs=1_000_000), grid(*circle)))
    assert shape(frame) == (1, 64, 1, 1, 1) and frame.params["wrapCols"] == 1
    assert frame.params["gridShape:tx:0"].tolist() == frame.params["gridShape:rx:0"].tolist() == [0, 64, 4, 16, 1, 1]
    assert frame["DeltaTimeNs"].tolist() == [1_000_000 * index // 63 for index in range(64)]
    bearings = frame["HitPosSensorM"][:, :2] @ [1, 1j]
    expected = np.exp(1j * np.radians(np.repeat(-180 + 22.5 * np.arange(16), 4)))
    np.testing.assert_allclose(bearings / abs(bearings), expected, atol=1e-4)


def test_a_gaussian_bundle_keeps_its_count_without_spread(device):
    spread = shaped(device, BEAM)["HitPosWorld"]
    narrow = {f"gaussianPatterns.ray.stdDevs{axis}": [0] for axis in ("Horizontal", "Vertical")}
    coincident = shaped(device, BEAM | narrow)["HitPosWorld"]
    assert spread.shape == coincident.shape == (1, 15, 9, 1, 1, 3)
    assert (np.ptp(spread[..., 1], axis=2) > 0.1).all() and not np.ptp(coincident, axis=2).any()


def test_bloom_clips_at_the_edges_of_the_grid(device):
    frame = trace(device, BEAM | {"tx.mappingBloomFactors": [1]})
    assert shape(frame) == (1, 15, 9, 1, 9) and len(frame["Valid"]) == 1215 and frame["Valid"].sum() == 819
    assert ContributionArrays.from_frame(frame).valid[0, 0, 0, 0].tolist() == [0, 0, 0, 0, 1, 1, 0, 1, 1]
    assert not any(frame[name][frame["Valid"] == 0].any() for name in frame.channels)


def test_steel_mirrors_millimetre_waves_to_the_nearest_receiver(device):
    valid = shaped(device, MULTISTATIC).valid
    assert valid.size == 54 and np.argwhere(valid).tolist() == [[0, 0, 4, 0, 0], [0, 1, 4, 0, 2]]


def test_a_group_selects_receivers(device):
    valid = shaped(device, MULTISTATIC | one_group(2, 0)).valid
    assert valid.size == 36 and np.argwhere(valid).tolist() == [[0, 0, 4, 0, 1], [0, 1, 4, 0, 0]]


def test_sound_off_steel_has_the_published_counts_and_powers(device):
    with simulate(device, MECHANICAL) as simulation:
        sound = next_frame(simulation)
        simulation.update(SENSOR, {"waveType": "electroMagnetic"})
        radio = next_frame(simulation)
    assert sound["Valid"].tolist() == radio["Valid"].tolist() == [1] and sound["DeltaTimeNs"].tolist() == [0]
    assert sound["RoundTripDistanceM"][0] == pytest.approx(22, abs=1e-3)
    assert sound["Power"][0] == pytest.approx(0.19098, abs=2e-4)
    assert radio["Power"][0] > 0 and abs(radio["Power"][0] - sound["Power"][0]) > 1e-3


def test_stored_patterns_switch_and_a_refusal_changes_nothing(device):
    cases = [((0, 0, 0), (1, 3, 1), [2, 0], 2), ((1, 1, 1), (2, 2, 3), [1], 6), ((2, 1, 1), (1, 2, 9), [0, 1], 18)]
    with simulate(device, MIXED) as simulation:
        for chosen, counts, receivers, slots in cases:
            simulation.update(SENSOR, select(*chosen))
            frame = next_frame(simulation)
            assert selectors(frame) == list(chosen) and frame["Valid"].sum() == slots
            assert tuple(frame.params[name] for name in ("numTx", "numRx", "raysPerTx")) == counts
            assert frame.params["receivers"].tolist() == [receivers]
        np.testing.assert_allclose(frame["HitPosSensorM"][:2, 1] - frame["RxRelativePosM"][:2, 1], [-0.5, 0.5], 1e-3)

        with pytest.raises(ConfigError, match="rxIndices"):
            simulation.update(SENSOR, select(0, 1, 0))
        simulation.set_pose("/World/High0", (15, 0, 0), (0, 0, 0, 1), teleport=True)
        frame = next_frame(simulation)
        assert selectors(frame) == [2, 1, 1] and frame.index == 3
        np.testing.assert_allclose(frame["HitPosWorld"][:, 0], np.full(18, 14), atol=1e-3)
        simulation.update(SENSOR, select(0, 0, 0))
        assert len(next_frame(simulation)["Valid"]) == 2


def test_the_largest_layout_runs_and_one_more_row_is_refused(device):
    rays = grid("SPHERICAL", 128, (-10, 10), 128, (-10, 10))
    values = recipe(rx=along_y(*range(4)), ray=rays, mode="nton", maxBounces=64, maxHitDistanceM=15)
    with with_channels(device, values, ["Valid"]) as simulation:
        valid = next_frame(simulation)["Valid"]
        assert valid.size == 4_194_304 and valid.sum() == 128 * 128 * 4
        with pytest.raises(ConfigError, match="4,227,072 slots, and should be at most 4,194,304"):
            simulation.update(SENSOR, {"gridPatterns.ray.numRows": [129]})


@pytest.mark.parametrize(
    ("channels", "slot_bytes"),
    [((), 76), (["RoundTripDistanceM"] * 2, 8), (["GeometryAreaM2"], 44), (["HitVerticesM", "InstanceId"], 48)],
)
def test_only_requested_channels_are_delivered(device, channels, slot_bytes):
    frame = next_frame(with_channels(device, DEPTH, channels))
    assert {*channels, "Valid"} <= set(frame.channels)
    assert sum(frame[name].nbytes for name in frame.channels) == 15 * slot_bytes


def test_an_unknown_channel_is_reported_and_skipped(device, caplog):
    with caplog.at_level(logging.WARNING):
        simulation = with_channels(device, DEPTH, ["Powr", "CosAngle"])
    assert "did you mean Power" in caplog.text and next_frame(simulation).channels == ("CosAngle", "Valid")
    simulation.update(SENSOR, {"channels": ["Power"]})
    assert next_frame(simulation).channels == ("Power", "Valid")


@pytest.mark.parametrize(("labels", "expected"), [({"coating": "paint", "flags": ["retroreflective"]}, 4354), ({}, 2)])
def test_labels_give_the_published_material_ids(device, labels, expected):
    assert trace(device, recipe(), room(**labels))["MaterialId"].tolist() == [expected]


def test_the_output_is_empty_until_a_configuration_is_accepted(device):
    with simulate(device, {}) as simulation:
        empty = next_frame(simulation)
        simulation.update(SENSOR, DEPTH)
        frame = next_frame(simulation)
    assert empty.channels == frame.channels and empty["HitPosWorld"].shape == (0, 3)
    assert empty.params["maxContributions"] == 0 and "activeTxPatternIndex" not in empty.params
    assert len(ContributionArrays.from_frame(empty).paths().amplitudes) == 0
    assert frame["Valid"].sum() == 15 and frame.params["frameId"] == 1
    assert frame.params["frameStartTimeStampNs"] == 100_000_000 and frame.params["timestampNs"] == 200_000_000
