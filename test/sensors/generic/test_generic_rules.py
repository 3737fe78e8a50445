"""Each refusal names the attribute and its rule, whether or not the pattern is in use."""

import re

import numpy as np
import pytest

from generic_recipes import (
    DEPTH,
    DEPTH_GRID,
    MIXED,
    SENSOR,
    add_generic,
    along_y,
    gaussian,
    grid,
    one_group,
    recipe,
    room,
    simulate,
    trace,
)
from wpm_ros import ConfigError, Simulation
from wpm_ros.generic import ContributionArrays
from wpm_ros.sensors.generic.config import GenericConfig

NAN = float("nan")
RING = grid("CYLINDRICAL", 1, (0, 0), 4, (0, 360))
BLOOM = {"tx.mappingBloomFactors": [2]}
ARRAYS = [name for name, item in GenericConfig.declarations().items() if item.usd_type.endswith("[]")]
PATTERN_ARRAYS = [name for name in ARRAYS if "." in name]


def refusal(values):
    with pytest.raises(ConfigError) as error:
        GenericConfig.from_flat(values)
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("modelVendor", "Acme", "should be 'NVIDIA'"),
        ("waveType", "sound", "'mechanical'"),
        ("wavelengthNm", 0, "greater than 0"),
        ("wavelengthNm", NAN, "finite"),
        ("bandwidthFactor", -0.1, "greater than or equal to 0"),
        ("maxBounces", 0, "greater than or equal to 1"),
        ("maxBounces", 256, "255"),
        ("maxContributionRayDepth", 256, "255"),
        ("minHitDistanceM", -1, "greater than or equal to 0"),
        ("minHitDistanceM", 100, "maxHitDistanceM: should exceed"),
        ("minPrimaryHitDistanceM", 100, "maxHitDistanceM: should exceed"),
        ("sourceDivergence", -1, "greater than or equal to 0"),
        ("contributionRayRxHitOffsetM", -1, "greater than or equal to 0"),
        ("channels", ["Powr"], "did you mean Power"),
        ("activeTxPatternIndex", 3, "below the 3 patterns"),
        ("activeRxPatternIndex", 2, "below the 2 patterns"),
        ("activeRxPatternIndex", 1, "below the 2 receivers"),
        ("activeMappingPageIndex", 2, "below the 2 pages"),
        ("rx.patternTypes", [], "at least one pattern"),
        ("rx.patternTypes", ["free", "gaussian"], "'free' or 'grid'"),
        ("ray.patternTypes", ["free", "grid"], "for each 'gaussian' in ray.patternTypes (0), not 1"),
        ("tx.rayPatternIndices", [0, 1, 3], "[2] should be below the 3 patterns"),
        ("tx.mappingBloomFactors", [0, 8, 0], "[1] should be from 0 to 7"),
        ("tx.mappingTargetRxGroups", [], "one entry for each pattern"),
        ("tx.mappingTargetRxGroups", [1, 2, 1], "[1] should be below the largest page's 2 groups"),
        ("freePatterns.tx.numElementsPerPattern", [2, 0], "[1] should be at least 1"),
        ("freePatterns.tx.positions", [], "entry of 3 numbers for each element"),
        ("freePatterns.tx.positions", [0, 0, 0, 0, NAN, 0], "finite"),
        ("freePatterns.tx.positions", [0, 0, 0, 0, 1e30, 0], "[1] should be within 1e+06 m"),
        ("freePatterns.tx.orientations", [0, 0, 0, 1, 0, 0, 0, 0], "[1] should be a quaternion of length 1"),
        ("freePatterns.tx.timeOffsetsNs", [5], "be empty or have one entry for each packed element (2)"),
        ("freePatterns.tx.timeOffsetsNs", [0, 2**32], "4294967295"),
        ("gridPatterns.ray.modes", ["CONICAL"], "'SPHERICAL'"),
        ("gridPatterns.ray.numRows", [0], "[0] should be at least 1"),
        ("gridPatterns.rx.numCols", [0], "[0] should be at least 1"),
        ("gridPatterns.rx.endRowUnits", [float("inf")], "finite"),
        ("gridPatterns.rx.orientations", [0, 0, 0, 1.01], "length 1"),
        ("gridPatterns.tx.startTimeOffsetsNs", [5], "endTimeOffsetsNs[0] should be no earlier"),
        ("gaussianPatterns.ray.numElements", [0], "at least 1"),
        ("gaussianPatterns.ray.stdDevsHorizontal", [-1], "at least 0"),
        ("gaussianPatterns.ray.stdDevsVertical", [-1], "at least 0"),
        ("txRxMappings.numRxGroupsPerPages", [4, 0], "[1] should be at least 1"),
        ("txRxMappings.numRxPerGroups", [3, 2, 0, 3], "[2] should be from 1 to 255"),
        ("txRxMappings.rxIndices", [0, 1, 3, 2, 0, 1, 0, 1], "should be below the 3 receivers"),
    ],
)
def test_a_bad_value_is_refused(name, value, rule):
    message = refusal(MIXED | {name: value})
    assert rule in message and all(part in message for part in name.split("."))


@pytest.mark.parametrize("name", PATTERN_ARRAYS)
def test_every_array_has_a_checked_length(name):
    declared, current = GenericConfig.describe(name), GenericConfig.from_flat(MIXED).flat()[name]
    longer = [*current, *[declared.choices[0] if declared.choices else 1] * 12]
    assert re.search(rf"\b{name.split('.')[-1]}\b", refusal(MIXED | {name: longer}))


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        ({}, "tx.patternTypes: should name at least one"),
        (DEPTH | {"freePatterns.tx.timeOffsetsNs": [0]}, "timeOffsetsNs should be empty"),
        (DEPTH | {"tx.patternTypes": ["free"]}, "freePatterns.tx.numElementsPerPattern"),
        (recipe(rx=along_y(*range(256)), mode="nton"), "nton takes at most 255 receivers"),
        (recipe(rx=along_y(0, 1)), "1to1 needs as many receivers as transmitters"),
        (recipe() | BLOOM, "tx.mappingBloomFactors[0] should be 0 for a pattern that is no grid"),
        (recipe(DEPTH_GRID, along_y(*range(15))) | BLOOM, "a grid of the same rows and columns"),
        (recipe(DEPTH_GRID, grid("PLANAR", 5, (0, 1), 3, (0, 1))) | BLOOM, "a grid of the same rows and columns"),
        (recipe(RING, RING) | BLOOM, "a full circle of at least 5 columns"),
        (recipe(mode="map", tx__mappingTargetRxGroups=[0]), "numRxGroupsPerPages: should have a page"),
        (recipe() | one_group(*[0] * 256), "numRxPerGroups[0] should be from 1 to 255"),
        (MIXED | {"txRxMappings.numRxGroupsPerPages": [1, 3]}, "below the 1 groups of activeMappingPageIndex 0"),
    ],
)
def test_patterns_that_do_not_fit_together_are_refused(values, rule):
    assert rule in refusal(values)


@pytest.mark.parametrize(
    "values",
    [
        recipe(activeMappingPageIndex=9),
        recipe(mode="nton") | BLOOM,
        recipe(rx=along_y(*range(255)), mode="nton"),
        MIXED | {"txRxMappings.rxIndices": [0, 1, 2, 2, 0, 99, 0, 1]},
        MIXED | {"txRxMappings.numRxGroupsPerPages": [1, 3], "tx.mappingTargetRxGroups": [0, 2, 2]},
        MIXED | {"gridPatterns.ray.numRows": [2**32 - 1], "gaussianPatterns.ray.seeds": []},
    ],
)
def test_what_is_not_in_use_need_not_fit(device, values):
    with Simulation(add_generic(room(), values), device=device) as simulation:
        assert simulation.step(0.1)[0]["Valid"].any()


@pytest.mark.parametrize("role", ["rx", "ray"])
def test_an_enormous_grid_is_refused_before_it_is_generated(device, role):
    enormous = grid("PLANAR", 2**32 - 1, (0, 1), 2**32 - 1, (0, 1))
    with (
        Simulation(add_generic(room(), {}), device=device) as simulation,
        pytest.raises(ConfigError, match="4,194,304"),
    ):
        simulation.update(SENSOR, recipe(**{role: enormous}) | one_group(0))


def test_a_general_sensor_of_another_model_is_not_run(device, caplog):
    stage = add_generic(add_generic(room(), DEPTH), {"modelName": "Sonar"}, "/World/Other")
    assert Simulation(stage, device=device).sensors == (SENSOR,)
    assert "/World/Other: is not run" in caplog.text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wave", ["electroMagnetic", "mechanical"])
@pytest.mark.parametrize(
    "values",
    [
        dict.fromkeys(("wavelengthNm", "bandwidthFactor", "maxHitDistanceM", "sourceDivergence"), 3e38),
        {"wavelengthNm": 1e-38, "bandwidthFactor": 3e38, "contributionRayRxHitOffsetM": 3e38, "minHitDistanceM": 0},
        {"gaussianPatterns.ray.stdDevsHorizontal": [3e38], "gaussianPatterns.ray.stdDevsVertical": [3e38]},
        {"freePatterns.rx.positions": [11, 0, 0, 1e6, -1e6, 1e6], "gaussianPatterns.ray.stdDevsHorizontal": []}
        | {"gaussianPatterns.ray.stdDevsVertical": [], "minPrimaryHitDistanceM": 0, "maxBounces": 40},
    ],
)
def test_implausible_values_give_finite_output(device, values, wave):
    frame = trace(device, recipe(None, along_y(0, 1), gaussian(), "nton", maxBounces=3, waveType=wave) | values)
    assert all(np.isfinite(frame[name]).all() for name in frame.channels)
    assert np.isfinite(ContributionArrays.from_frame(frame).paths().amplitudes).all()


def test_the_schedule_is_the_shared_one_and_no_rate_means_30_hz(device):
    with simulate(device, recipe(frameRate=(0, 1), startTime=(1, 10), frameLimit=2)) as simulation:
        assert [frame.start_ns for frame in simulation.step(1)] == [100_000_000, 133_333_333]
