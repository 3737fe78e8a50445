"""The constants of the signal chain, worked out once from a configuration. docs/lidar.md has the formulas."""

import math

import numpy as np
import warp as wp

from wpm_ros.core.constants import PLANCK_J_S, SPEED_OF_LIGHT_MPS
from wpm_ros.core.noise import normal_quantiles
from wpm_ros.sensors.lidar.profile.config import FWHM_PER_SIGMA, LidarConfig
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.tracing.device import Mirror, struct_rows

WAVEFORM, DIRECT_DETECTOR, DIRECT_MATERIAL = wp.constant(0), wp.constant(1), wp.constant(2)
BEAM_RAYS = 8
NEAREST_M = wp.constant(1.0e-3)
"""Shorter paths are as bright as this one, and not infinitely so."""

_MODES = {"waveform": WAVEFORM, "directDetector": DIRECT_DETECTOR, "directMaterial": DIRECT_MATERIAL}
_FOCAL_LENGTH_M = 1.5e-3
_REFERENCE_DIVERGENCE_DEG2 = 0.024 * 0.018
_RANGE_M_PER_NS = SPEED_OF_LIGHT_MPS * 1e-9 / 2
_MOST_SURFACES = 10
_BRIGHTEST_PER_SR = 1e4
"""More than any lobe of the material table, for judging which chains cannot matter."""
_FARTHEST_M = 1e7
WIDEST_BEAM_RAD = 0.5


@wp.struct
class BeamRay:
    """A beam ray is one ray of a beam's bundle. Its slope and offset are to the left of the row and above it."""

    slope: wp.vec2
    offset: wp.vec2
    weight: float


@wp.struct
class Optics:
    """Optics are the constants of a lidar's emitter, detector and histogram, as the kernels read them."""

    mode: int
    beam: wp.array[BeamRay]
    beam_shift: int
    """log2 of the rays in `beam`."""
    footprint: float
    """Radians: the part of a beam that one of its rays stands for."""
    angle_means: wp.vec2
    angle_deviations: wp.vec2
    taper_scales: wp.vec2
    """They take an angle to pi / 2 at the edge of the detector's view."""
    start_m: float
    reach_m: float
    """No range beyond it is reported."""
    smooth_normals: bool

    gain: float
    """Signal of a white, matte target that faces the beam, before `falloff`."""
    defocus: float
    inverse_focus: float
    reference_m: float
    faintest_share: float

    noise_variance: float
    threshold: float
    """The signal that a return has to reach."""
    floor: float
    """The signal that a bin, or a direct return, has to exceed."""
    per_full_scale: float
    window_m: wp.vec2
    row_windows_m: wp.array[wp.vec2]
    separation_m: float
    range_noise_m: float
    max_returns: int

    bin_m: float
    pulse_m: float
    """One standard deviation of the pulse, as a range."""
    support: float
    least_weight: float
    bin_capacity: int
    merge_m: float
    """Arrivals that lie within it, and fit in the bins, surely make one whole lobe. Negative if none do."""
    has_plain_lobes: bool
    """Whether any pulse that fits in the histogram opens every bin of its support, and two thin ones fit."""
    quantiles: wp.array[float]


@wp.func
def spreading(optics: Optics, distance: float) -> float:
    """Returns the square of a distance, with what defocus adds to it."""
    safe = wp.max(distance, NEAREST_M)
    blur = optics.defocus * (1.0 - safe * optics.inverse_focus)
    return safe * safe + blur * blur


@wp.func
def falloff(optics: Optics, distance: float) -> float:
    """Returns the factor by which the signal falls with distance, which includes defocus."""
    if optics.mode == DIRECT_MATERIAL:
        ratio = optics.reference_m / wp.max(distance, optics.reference_m)
        return ratio * ratio
    return 1.0 / spreading(optics, distance)


def trace_depth(config: LidarConfig) -> int:
    """Returns the most surfaces that one ray is followed through."""
    waveform = config.returnProcessingMode == "waveform"
    return min(2 * config.maxReturns, _MOST_SURFACES) if waveform else config.maxReturns


def compile_optics(device: wp.Device, config: LidarConfig, table: ScheduleTable) -> Optics:
    """Works out a lidar's optics. Values are bounded here, so that no attribute can overflow a kernel's float32."""
    optics = Optics()
    optics.mode = _MODES[config.returnProcessingMode]
    optics.quantiles = Mirror.of(device, float, normal_quantiles()).array
    _set_emitter(optics, device, config)
    _set_signal(optics, config)
    _set_histogram(optics, config)

    windows_m = np.empty((0, 2)) if table.windows_m is None else table.windows_m.clip(max=_FARTHEST_M)
    optics.window_m = wp.vec2(config.nearRangeM, min(config.farRangeM, _FARTHEST_M))
    optics.row_windows_m = Mirror.of(device, wp.vec2, windows_m).array
    optics.start_m = min(table.start_distance_m, _FARTHEST_M)
    # Rays go past the window, so that a beam which straddles its end keeps its range.
    margin = 1.05 if len(optics.beam) > 1 else 1.000001
    optics.reach_m = float(windows_m.max(initial=optics.window_m[1])) * margin
    optics.separation_m = config.minDistBetweenReturnsM
    optics.max_returns = config.maxReturns
    optics.range_noise_m = min(table.range_noise_m, _FARTHEST_M)
    return optics


def _set_emitter(optics: Optics, device: wp.Device, config: LidarConfig) -> None:
    means = [
        (config.jitterAzimuthMeanDeg, config.offsetAzimuthMeanDeg),
        (config.jitterElevationMeanDeg, config.offsetElevationMeanDeg),
    ]
    deviations = [
        (config.jitterAzimuthStdDevDeg, config.offsetAzimuthStdDevDeg),
        (config.jitterElevationStdDevDeg, config.offsetElevationStdDevDeg),
    ]
    optics.angle_means = wp.vec2(*np.radians((np.sum(means, 1) + 180) % 360 - 180))
    optics.angle_deviations = wp.vec2(*np.radians(np.linalg.norm(deviations, axis=1)).clip(max=1e3))
    fields_deg = np.array([config.detectorFovHorizontalDeg, config.detectorFovVerticalDeg])
    optics.taper_scales = wp.vec2(*(180 / fields_deg).clip(max=1e12))
    optics.smooth_normals = config.useVisualMaterialInputs

    beam = struct_rows(BeamRay, BEAM_RAYS if config.rayType == "gaussianBeam" else 1)
    beam["weight"] = 1
    if len(beam) > 1:
        # Two rings of four at the Gauss-Laguerre radii, which match a Gaussian's second and fourth radial moments.
        nodes, weights = np.polynomial.laguerre.laggauss(2)
        radii = np.repeat(np.sqrt(2 * nodes), 4)
        turns = np.radians(22.5 + np.add.outer([0, 45], 90 * np.arange(4)).ravel())
        divergences = np.radians([config.beamDivergenceHorDeg, config.beamDivergenceVerDeg]).clip(max=WIDEST_BEAM_RAD)
        waists_m = (config.Msquared * config.waveLengthNm * 1e-9 / (np.pi * divergences)).clip(max=1)
        # Slopes and offsets a quarter turn apart trace out the beam's hyperboloid. A 1/e^2 radius is two deviations.
        beam["slope"] = radii[:, None] * np.stack([np.cos(turns), np.sin(turns)], 1) * divergences / 2
        beam["offset"] = radii[:, None] * np.stack([-np.sin(turns), np.cos(turns)], 1) * waists_m / 2
        beam["weight"] = np.repeat(weights / 4, 4)
        optics.footprint = divergences.max() / 4
    elif config.has_snr_detector:
        # It is the vertical width that stretches a pulse on the ground.
        optics.footprint = min(math.radians(config.beamDivergenceVerDeg), WIDEST_BEAM_RAD) / 2
    optics.beam = Mirror.of(device, BeamRay, beam).array
    optics.beam_shift = len(beam).bit_length() - 1


def _set_signal(optics: Optics, config: LidarConfig) -> None:
    calibration_m = min(config.minDetectableReflectanceRangeM, _FARTHEST_M)
    if optics.mode == DIRECT_MATERIAL:
        narrowness = _REFERENCE_DIVERGENCE_DEG2 / (config.beamDivergenceHorDeg * config.beamDivergenceVerDeg)
        gain = min(config.calibrationGain * narrowness, 1e20)
        reference_m = float(np.clip(config.directMaterialReferenceDistanceM, 1e-6, _FARTHEST_M))
        calibration_falloff = (reference_m / max(calibration_m, reference_m)) ** 2
        greatest_falloff = 1.0
        optics.reference_m = reference_m
        optics.floor = config.directMaterialIntensityThreshold
        optics.per_full_scale = 1.0
    else:
        energy_j = config.peakPowerW * config.pulseTimeNs * 1e-9
        photons = energy_j * config.waveLengthNm * 1e-9 / (PLANCK_J_S * SPEED_OF_LIGHT_MPS)
        # The aperture's area, over the pi of a matte surface.
        gain = min(
            config.calibrationGain * config.quantumEfficiency * photons * config.effectiveApertureSizeM**2 / 4, 1e20
        )
        defocus = min(config.effectiveApertureSizeM * _FOCAL_LENGTH_M / (config.pixelPitch * 1e-6), 1e4)
        inverse_focus = min(1 / config.focusDistM, 1e4)
        calibration_m = max(calibration_m, NEAREST_M)
        calibration_falloff = 1 / (calibration_m**2 + (defocus * (1 - calibration_m * inverse_focus)) ** 2)
        greatest_falloff = 1 / max(config.nearRangeM, NEAREST_M) ** 2
        optics.noise_variance = min(config.detectorNoiseVariance, 1e6)
        optics.defocus = defocus
        optics.inverse_focus = inverse_focus
        optics.floor = config.peakPhotonThreshold
        optics.per_full_scale = min(1 / config.bitDepthResolution, 1e6)
    scale = config.peakSumThresholdScale if optics.mode == WAVEFORM else 1
    threshold = min(gain * config.minDetectableReflectance * calibration_falloff * scale, 1e37)
    optics.gain = gain
    optics.threshold = threshold
    brightest = gain * greatest_falloff * _BRIGHTEST_PER_SR * math.pi
    optics.faintest_share = min(max(threshold / brightest, 1e-9), 1.0) if brightest else 1.0


def _set_histogram(optics: Optics, config: LidarConfig) -> None:
    pulse_m = config.pulseTimeNs / FWHM_PER_SIGMA * _RANGE_M_PER_NS
    bin_m = float(np.clip((config.tofBinWidthNs or config.pulseTimeNs / 2) * _RANGE_M_PER_NS, 1e-6, 1e9))
    optics.pulse_m = pulse_m
    optics.bin_m = bin_m
    optics.support = config.pulseDepositSupportSigma
    optics.least_weight = config.pulseDepositWeightEpsilon
    optics.bin_capacity = config.sparseTofBinCapacity
    # Two pulses surely touch if even the widest pulse that fits in the bins opens them out to `sure` deviations.
    sure = min(config.pulseDepositSupportSigma, 2)
    widest_m = max(config.sparseTofBinCapacity * bin_m / (2 * config.pulseDepositSupportSigma), pulse_m)
    weight = bin_m / (widest_m * math.sqrt(2 * math.pi)) * math.exp(-(sure**2) / 2)
    is_plain = not config.peakPhotonThreshold and weight > config.pulseDepositWeightEpsilon
    optics.merge_m = 2 * sure * pulse_m if is_plain else -1.0
    deviations = np.array([pulse_m, widest_m]) / bin_m
    outermost = np.minimum(config.pulseDepositSupportSigma + 0.5 / deviations, 1e3)
    least_share = (np.exp(-(outermost**2) / 2) / (deviations * math.sqrt(2 * math.pi))).min()
    opens_all = is_plain and least_share > max(config.pulseDepositWeightEpsilon, 1e-12)
    fits_two = 4 * (config.pulseDepositSupportSigma * pulse_m + bin_m) <= config.sparseTofBinCapacity * bin_m
    optics.has_plain_lobes = bool(optics.mode == WAVEFORM and opens_all and fits_two)
