"""The lidar's signal chain, against the range equation and the image-source method."""

import numpy as np
import pytest
from pxr import Sdf, UsdShade

from lidars import LIDAR, add_lidar, flash, ranges, scan, start
from stages import add_ground, add_sheet, new_stage
from wpm_ros import Simulation

UNLABELLED = 0.15
RAW = {"intensityProcessing": "raw", "intensityScale": 1}
MANY = np.zeros(20_000)


def wall(distance=20, base=None, **options):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (distance, 0, 0), base=base, **options)
    return stage


def counts(distance, reflectance=UNLABELLED, **changes):
    """The range equation for a matte target that faces the beam."""
    defaults = {"peakPowerW": 5.35, "pulseTimeNs": 2, "waveLengthNm": 903, "calibrationGain": 40, "pixelPitch": 40}
    defaults |= {"quantumEfficiency": 0.9, "effectiveApertureSizeM": 0.01, "focusDistM": 0.15}
    power, duration, wavelength, gain, pitch, efficiency, aperture, focus = (
        (defaults | changes)[name] for name in defaults
    )
    photons = power * duration * 1e-9 * wavelength * 1e-9 / (6.62607015e-34 * 299792458)
    blur = aperture * 1.5e-3 * abs(1 / distance - 1 / focus)
    collected = (pitch * 1e-6) ** 2 / ((pitch * 1e-6) ** 2 + blur**2)
    return gain * efficiency * photons * reflectance / np.pi * (np.pi * aperture**2 / 4) / distance**2 * collected


def signals(frame, full_scale=65536):
    return frame["Intensity"].astype(float) * full_scale


def test_the_calibration_target_gives_15_counts(device):
    # Met at this slant, an unlabelled wall returns as much as a 10 % target that faces the beam.
    stage = wall(200, rotation=(0, 0, np.degrees(np.arccos(0.1 / UNLABELLED))))
    frame = scan(start(stage, flash(farRangeM=210, minDetectableReflectance=0, **RAW), device))
    assert signals(frame) == pytest.approx([15.1], abs=0.05)


@pytest.mark.parametrize("mode", ["waveform", "directDetector"])
def test_counts_follow_the_range_equation(device, mode):
    simulation, changes = start(wall(), flash(returnProcessingMode=mode, **RAW), device), {}
    assert signals(scan(simulation)) == pytest.approx([counts(20)], rel=1e-4)
    edits = {"peakPowerW": 9, "pulseTimeNs": 3, "waveLengthNm": 1550, "calibrationGain": 11, "pixelPitch": 25}
    for name, value in (edits | {"quantumEfficiency": 0.4, "effectiveApertureSizeM": 0.02, "focusDistM": 2}).items():
        changes[name] = value
        assert signals(scan(simulation, **changes)) == pytest.approx([counts(20, **changes)], rel=1e-4), name
    assert signals(scan(simulation, bitDepthResolution=1e6), 1e6) == pytest.approx([counts(20, **changes)], rel=1e-4)


def test_direct_material_has_its_own_law(device):
    simulation = start(wall(), flash(returnProcessingMode="directMaterial", **RAW), device)
    assert scan(simulation)["Intensity"] == pytest.approx([40 * UNLABELLED / 20**2])
    frame = scan(simulation, directMaterialReferenceDistanceM=2, beamDivergenceHorDeg=0.048, beamDivergenceVerDeg=0.054)
    assert frame["Intensity"] == pytest.approx([40 * UNLABELLED / 10**2 / 6])
    frame = scan(simulation, directMaterialReferenceDistanceM=30, calibrationGain=4, detectorNoiseVariance=50)
    assert frame["Intensity"] == pytest.approx([0.1])
    assert [len(ranges(scan(simulation, directMaterialIntensityThreshold=least))) for least in (0.099, 0.101)] == [1, 0]


@pytest.mark.parametrize("mode", ["waveform", "directDetector", "directMaterial"])
def test_the_calibration_point_is_the_threshold(device, mode):
    simulation = start(wall(50), flash(returnProcessingMode=mode, minDetectableReflectanceRangeM=50), device)

    def is_seen(**changes):
        return len(ranges(scan(simulation, **changes))) == 1

    assert is_seen(minDetectableReflectance=0.149)
    assert not is_seen(minDetectableReflectance=0.151)
    assert is_seen(minDetectableReflectanceRangeM=51)
    assert is_seen(peakSumThresholdScale=1.1) == (mode != "waveform")
    assert is_seen(minDetectableReflectance=0, minDetectableReflectanceRangeM=1)
    assert is_seen(peakPhotonThreshold=counts(50) * 0.3)
    # A pulse puts less than half of its counts in any one bin.
    assert is_seen(peakPhotonThreshold=counts(50) * 0.6) == (mode != "waveform")
    assert is_seen(peakPhotonThreshold=counts(50) * 1.01) == (mode == "directMaterial")


@pytest.mark.parametrize("mode", ["waveform", "directDetector"])
def test_detector_noise_is_gaussian_shot_noise(device, mode):
    values = flash(MANY, returnProcessingMode=mode, detectorNoiseVariance=2, **RAW)
    deviations = (signals(scan(start(wall(), values, device))) - counts(20)) / np.sqrt(2 * counts(20))
    assert [deviations.mean(), deviations.std(), (deviations**4).mean()] == pytest.approx([0, 1, 3], abs=0.03, rel=0.05)
    assert abs(np.corrcoef(deviations[1:], deviations[:-1])[0, 1]) < 0.03


def test_range_noise_has_the_stated_deviation(device):
    measured = ranges(scan(start(wall(), flash(MANY, range_noise_m=0.03), device)))
    assert [measured.mean(), measured.std()] == pytest.approx([20, 0.03], abs=1e-3)


@pytest.mark.parametrize("axis", ["Azimuth", "Elevation"])
def test_angular_noise_turns_the_ray_but_not_the_reported_angles(device, axis):
    stage = wall(rotation=(0, 0, 45) if axis == "Azimuth" else (0, -45, 0))
    means = {f"jitter{axis}MeanDeg": 0.3, f"offset{axis}MeanDeg": -0.1}
    spreads = {f"jitter{axis}StdDevDeg": 0.03, f"offset{axis}StdDevDeg": 0.04}
    frame = scan(start(stage, flash(MANY, **means, **spreads), device))
    turns_deg = 45 - np.degrees(np.arccos(20 * np.sqrt(0.5) / ranges(frame).astype(float)))
    assert [turns_deg.mean(), turns_deg.std()] == pytest.approx([0.2, 0.05], abs=1.5e-3)
    assert not frame["Coordinates"][:, :2].any()


def test_azimuth_and_elevation_noise_are_independent(device):
    # The range to this wall grows with the sum of the two errors, whose variances add only if they are independent.
    stage = wall(rotation=(0, -np.degrees(np.arctan(np.sqrt(0.5))), 45))
    values = flash(MANY, jitterAzimuthStdDevDeg=0.03, jitterElevationStdDevDeg=0.04)
    slopes_deg = np.degrees(ranges(scan(start(stage, values, device))).astype(float) / 20 - 1)
    assert slopes_deg.std() == pytest.approx(np.hypot(0.03, 0.04), abs=1.5e-3)


def test_two_identical_lidars_have_independent_noise(device):
    stage = wall()
    for path in ("/World/First", "/World/Second"):
        add_lidar(stage, flash(MANY, range_noise_m=0.03), path)
    first, second = (ranges(frame) for frame in Simulation(stage, device=device).step(0.1))
    assert [first.std(), second.std()] == pytest.approx([0.03, 0.03], abs=1e-3)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


@pytest.mark.parametrize(("axis", "field"), [("Azimuth", "Horizontal"), ("Elevation", "Vertical")])
def test_the_detectors_view_tapers_to_nothing(device, axis, field):
    simulation = start(wall(), flash(**{f"offset{axis}MeanDeg": 0.25}), device)
    for width_deg, taper in ((1.5, 0.75), (1, 0.5), (10, np.cos(np.pi / 40) ** 2)):
        frame = scan(simulation, **{f"detectorFov{field}Deg": width_deg})
        assert frame["Intensity"] == pytest.approx([UNLABELLED * taper], rel=1e-3)
    assert not len(ranges(scan(simulation, **{f"detectorFov{field}Deg": 0.49})))


def test_only_raw_intensity_falls_with_range(device):
    stage = new_stage()
    for azimuth, distance in ((0, 1), (90, 10), (180, 40)):
        position = distance * np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth)), 0])
        add_sheet(stage, f"/World/Plate{distance}", position, (1, 1), rotation=(0, 0, azimuth))
    simulation = start(stage, flash([0, 90, 180, 20]), device)
    assert scan(simulation)["Intensity"] == pytest.approx(UNLABELLED * np.cos(np.radians([0, 0, 0, 20])), rel=1e-4)
    expected = [2.55, 2.55 * counts(10) / 65536, 2.55 * counts(40) / 65536, 2.55]
    assert scan(simulation, intensityProcessing="raw")["Intensity"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("mode", ["waveform", "directDetector", "directMaterial"])
def test_the_scale_is_a_ceiling(device, mode):
    stage = wall(5, "aluminum", flags=["retroreflective"])
    add_sheet(stage, "/World/Matte", (-5, 0, 0), (1, 1))
    angles = np.append(np.linspace(0, 84, 40), [180])
    simulation = start(stage, flash(angles, returnProcessingMode=mode), device)
    apparent = scan(simulation, intensityScale=1e6)["Intensity"]
    assert apparent.max() > 2.55
    assert apparent[-1] == pytest.approx(UNLABELLED)
    for scale in (2.55, 1, 0.1, 0):
        assert scan(simulation, intensityScale=scale)["Intensity"] == pytest.approx(np.minimum(apparent, scale))


def test_a_long_mapping_table_replaces_the_intensity_and_a_short_one_adds_to_it(device):
    simulation, base = start(wall(), flash(), device), UNLABELLED / 2.55 * 0.99
    simulation.update(LIDAR, {"offsetAzimuthMeanDeg": 0.75 * np.arccos(np.sqrt(0.99)) / (np.pi / 2)})
    for mapping in ("nonlinear", "nonlinearEncodingOnly"):
        for size in (254, 255):
            table = np.arange(size) / 100
            frame = scan(simulation, intensityMappingType=mapping, intensityMappingEncoding=table)
            entry = table[int(base * (size - 1))]
            assert frame["Intensity"] == pytest.approx([2.55 * (entry + base * (size == 254))], rel=1e-4)
    assert scan(simulation, intensityMappingType="nonlinearDecodingOnly")["Intensity"] == pytest.approx(
        [2.55 * base], rel=1e-4
    )


def behind_panes(panes, distance=10):
    stage = wall(distance, "concrete")
    for pane in range(panes):
        add_sheet(stage, f"/World/Pane{pane}", (4 + 2 * pane, 0, 0), base="clear_glass")
    return stage


@pytest.mark.parametrize("mode", ["waveform", "directDetector", "directMaterial"])
def test_only_waveform_sees_a_target_behind_one_pane(device, mode):
    values, slant = flash(10, returnProcessingMode=mode), np.cos(np.radians(10))
    bare, one, two = (scan(start(behind_panes(panes), values, device)) for panes in range(3))
    assert ranges(bare) * slant == pytest.approx([10])
    if mode == "waveform":
        assert sorted(ranges(one) * slant) == pytest.approx([4, 10])
        # A pane with n = 1.5 reflects 2r / (1 + r) of r = 4 %, and the table's glass passes 95 % of the rest.
        each_way = (1 - 0.08 / 1.04) * 0.95
        assert one["Intensity"][ranges(one).argmax()] / bare["Intensity"][0] == pytest.approx(each_way**2, abs=1e-3)
        assert sorted(ranges(two) * slant) == pytest.approx([4, 6])
    else:
        assert ranges(one) * slant == pytest.approx([4])
        assert ranges(two) * slant == pytest.approx([4])


def test_echoes_come_strongest_first_and_apart(device):
    simulation = start(behind_panes(1, 6), flash(10, **RAW), device)
    frame = scan(simulation)
    assert (ranges(frame) * np.cos(np.radians(10))).tolist() == pytest.approx([6, 4])
    assert frame["EchoId"].tolist() == [0, 1]
    assert frame["Intensity"][0] > frame["Intensity"][1]
    assert ranges(scan(simulation, bitDepthResolution=10)).tolist() == ranges(frame)[::-1].tolist()
    assert ranges(scan(simulation, bitDepthResolution=65536, minDistBetweenReturnsM=2.1)) == ranges(frame)[:1]
    assert ranges(scan(simulation, minDistBetweenReturnsM=2, maxReturns=1)) == ranges(frame)[:1]


def test_the_histogram_decides_whether_near_echoes_merge(device):
    simulation = start(behind_panes(1, 4.6), flash(10, minDistBetweenReturnsM=0, **RAW), device)
    defaults, slant = dict(simulation.config(LIDAR)), np.cos(np.radians(10))

    def echoes(**changes):
        return sorted(ranges(scan(simulation, **defaults | changes)) * slant)

    (merged,) = echoes()
    assert 4.4 < merged < 4.59
    for splitting in ({"pulseTimeNs": 1}, {"pulseDepositSupportSigma": 1}, {"pulseDepositWeightEpsilon": 0.1}):
        assert echoes(**splitting) == pytest.approx([4, 4.6], abs=1e-4), splitting
    assert len(echoes(peakPhotonThreshold=1500)) == 2
    assert len(echoes(pulseTimeNs=1, tofBinWidthNs=8)) == 1
    assert echoes(pulseTimeNs=1, sparseTofBinCapacity=2) == pytest.approx([4.6], abs=1e-4)


@pytest.mark.parametrize("ray_type", ["idealized", "gaussianBeam"])
def test_skipping_the_histogram_changes_nothing(device, ray_type):
    stage = behind_panes(1, 4.3)
    add_ground(stage)
    azimuths, elevations = np.meshgrid(np.linspace(-180, 180, 40), np.linspace(-30, -1, 30))
    simulation = start(stage, flash(azimuths.ravel(), elevations.ravel(), rayType=ray_type), device, position=(0, 0, 1))
    skipping, whole = scan(simulation), scan(simulation, peakPhotonThreshold=1e-30)
    assert len(ranges(whole)) > 1000
    np.testing.assert_allclose(ranges(skipping), ranges(whole), rtol=2e-6)
    np.testing.assert_allclose(skipping["Intensity"], whole["Intensity"], rtol=1e-5)


def test_a_mirror_gives_a_ghost_at_the_summed_distance(device):
    stage = new_stage()
    add_sheet(stage, "/World/Mirror", (4, 0, 0), (1, 1), "mirror", rotation=(0, 0, -45))
    add_sheet(stage, "/World/Side", (4, 3, 0), (2, 2), "concrete", rotation=(0, 0, 90))
    simulation = start(stage, flash(elementsCoordsType="CARTESIAN"), device)
    frame = scan(simulation)
    np.testing.assert_allclose(frame["Coordinates"][0], (7, 0, 0), atol=1e-3)
    assert frame["MaterialId"][0] == 25
    assert 7 not in scan(simulation, returnProcessingMode="directDetector")["Coordinates"].round(2)


def test_a_second_hit_in_the_detectors_view_returns_straight_back(device):
    stage = new_stage()
    add_sheet(stage, "/World/Floor", (10, 0, -1), (4, 8), "mirror", rotation=(0, 90, 0))
    add_sheet(stage, "/World/Wall", (20, 0, 0), base="concrete")
    values = flash(0, -np.degrees(np.arctan(0.1)), returnProcessingMode="directDetector", minDetectableReflectance=0)
    assert not np.isclose(ranges(scan(start(stage, values, device))), 20, atol=0.1).any()
    wide = values | {"detectorFovVerticalDeg": 60}
    assert ranges(scan(start(stage, wide, device)))[-1] == pytest.approx((np.hypot(20, 2) + 20) / 2, abs=1e-3)
    add_sheet(stage, "/World/Pane", (5, 0, 0), (1, 0.2), "clear_glass")
    assert not np.isclose(ranges(scan(start(stage, wide, device))), 20, atol=0.1).any()


def test_glass_dims_what_is_behind_it_and_signs_and_metal_saturate(device):
    stage = wall(10, "concrete")
    add_sheet(stage, "/World/Pane", (5, 3, 0), (4, 4), "clear_glass")
    add_sheet(stage, "/World/Sign", (6, 0, 3), (1, 1), "steel", coating="paint", flags=["retroreflective"])
    add_sheet(stage, "/World/Frame", (7, 0, 0), (0.2, 1), "aluminum")
    frame = scan(start(stage, flash([15, 40, -40, 0, 0], [0, 0, 0, 26.6, 0], includeInvalidPoints=True), device))
    intensities, materials = frame["Intensity"].reshape(5, 2), frame["MaterialId"].reshape(5, 2)
    assert [sorted(pair) for pair in materials.tolist()] == [[19, 25], [19, 25], [0, 25], [0, 4354], [0, 1]]
    assert intensities[1][materials[1] == 25] < 0.9 * intensities[2, 0]
    assert intensities[3:, 0] == pytest.approx([2.55, 2.55])


def test_wavelength_and_visual_inputs_reach_the_materials(device):
    simulation = start(wall(5, "snow"), flash(), device)
    assert scan(simulation)["Intensity"][0] > 3 * scan(simulation, waveLengthNm=1550)["Intensity"][0]

    stage = wall(5, "calibration_lambertian")
    material = UsdShade.Material.Get(stage, "/World/Looks/calibration_lambertian_none")
    shader = UsdShade.Shader.Define(stage, material.GetPath().AppendChild("Shader"))
    shader.CreateIdAttr("UsdPreviewSurface")
    shader.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).Set((0.8, 0.8, 0.8))
    material.CreateSurfaceOutput().ConnectToSource(shader.ConnectableAPI(), "surface")
    simulation = start(stage, flash(), device)
    assert scan(simulation)["Intensity"] == pytest.approx([UNLABELLED])
    assert scan(simulation, useVisualMaterialInputs=True)["Intensity"] == pytest.approx([0.8])


def edge(offset_m, upright=True):
    """A plate at 50 m that covers everything from `offset_m` on, to the left or upward, before a wall at 60 m."""
    stage = wall(60)
    add_sheet(stage, "/World/Plate", (50, 5 + offset_m, 0) if upright else (50, 0, 5 + offset_m), (10, 10))
    return stage


def test_a_beam_across_an_edge_gives_two_returns(device):
    simulation = start(edge(0), flash(rayType="gaussianBeam"), device)
    frame = scan(simulation)
    assert ranges(frame) == pytest.approx([50, 60], abs=1e-3)
    assert frame["Intensity"] == pytest.approx([UNLABELLED / 2] * 2, rel=0.01)
    assert len(ranges(scan(simulation, rayType="idealized"))) == 1


@pytest.mark.parametrize(("upright", "name"), [(True, "beamDivergenceHorDeg"), (False, "beamDivergenceVerDeg")])
def test_divergence_and_quality_widen_a_beam(device, upright, name):
    simulation = start(edge(0.05, upright), flash(rayType="gaussianBeam", minDetectableReflectance=0), device)
    assert ranges(scan(simulation)) == pytest.approx([60], abs=1e-3)
    assert ranges(scan(simulation, **{name: 0.1})) == pytest.approx([60, 50], abs=1e-3)
    assert ranges(scan(simulation, Msquared=200, **{name: 0.02})) == pytest.approx([60, 50], abs=1e-3)


def test_grazing_incidence_does_not_bias_a_beams_range(device):
    stage, elevations = new_stage(), -np.geomspace(1.2, 20, 200)
    add_ground(stage)
    frame = scan(
        start(
            stage, flash(0, elevations, rayType="gaussianBeam", minDetectableReflectance=0), device, position=(0, 0, 2)
        )
    )
    np.testing.assert_allclose(ranges(frame), 2 / np.sin(np.radians(-elevations)), rtol=0, atol=1e-3)
