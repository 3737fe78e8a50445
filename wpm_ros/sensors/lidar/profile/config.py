"""The attributes of the WPM lidar, and the rules that tie them together."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from annotated_types import Len
from pydantic import AfterValidator, model_validator

from wpm_ros.attributes.config import Group
from wpm_ros.attributes.fields import Bool, Double2, Float, FloatArray, Int, String, UInt, UIntArray, attribute, setting
from wpm_ros.core.timing import NS_PER_S, Timing
from wpm_ros.sensors.base.scheduling import OmniConfig, fraction
from wpm_ros.sensors.lidar.profile import rows, schedule
from wpm_ros.sensors.lidar.profile.head import Head
from wpm_ros.sensors.lidar.profile.limits import MAX_PATTERNS, MAX_TOF_BINS
from wpm_ros.sensors.lidar.profile.point_layouts import PointLayoutName
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.sensors.lidar.profile.vendor_config import VendorConfig

DEFAULT_AZIMUTHS_DEG = tuple(-3.0 + 2 * (row // 32) for row in range(128))
DEFAULT_ELEVATIONS_DEG = tuple(round(-15 + 25 * (row % 32) / 31, 2) for row in range(128))
DEFAULT_FIRE_TIMES_NS = tuple(3500 * (row // 16) for row in range(128))
DEFAULT_CHANNELS = tuple(range(1, 129))

MAX_DIRECT_RETURNS = 8
FWHM_PER_SIGMA = 2.354820045

_IDEAL = {
    "detector": "threshold",
    "rayType": "idealized",
    "minDetectableReflectance": 0.0,
    "detectorNoiseVariance": 0.0,
    "range_noise_m": 0.0,
    "jitterAzimuthStdDevDeg": 0.0,
    "jitterElevationStdDevDeg": 0.0,
    "offsetAzimuthStdDevDeg": 0.0,
    "offsetElevationStdDevDeg": 0.0,
}
"""The values that `ideal` puts in place of a lidar's own."""
_SNR_SETTINGS = ("detector", "range_step_m", "speckle_contrast", "dark_counts", "daylight_counts", "return_order")
_NEEDS_SNR = "It has no effect unless `detector` is `snr`."


def check_row_counts(group: Group, required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    """Raises ValueError unless parallel arrays have one length, which is not zero. Optional ones may be empty."""
    counts = {name: len(getattr(group, name)) for name in required}
    counts |= {name: len(getattr(group, name)) for name in optional if getattr(group, name)}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"the arrays should have the same length, but {listed}")
    if not counts[required[0]]:
        raise ValueError("the arrays should have at least one row")


def gather_patterns(groups: Sequence[Group]) -> schedule.Patterns:
    """Lays the rows of firing patterns, or of Core's emitter states, end to end."""
    return schedule.Patterns(
        sizes=rows.row_counts(groups),
        azimuths_deg=rows.gather(groups, "azimuthDeg"),
        elevations_deg=rows.gather(groups, "elevationDeg"),
        fire_times_ns=rows.gather(groups, "fireTimeNs", np.int64),
        channels=rows.gather(groups, "channelId", np.uint32),
    )


class FiringPattern(Group):
    """A firing pattern lists the rows that fire in one tick."""

    api_schema: ClassVar[str] = "OmniSensorGenericLidarWpmFiringPatternAPI"

    azimuthDeg: FloatArray = attribute(
        DEFAULT_AZIMUTHS_DEG, "Each row's azimuth from that of its tick, positive to the left.", unit="deg"
    )
    elevationDeg: FloatArray = attribute(DEFAULT_ELEVATIONS_DEG, "Each row's elevation, positive up.", unit="deg")
    fireTimeNs: UIntArray = attribute(DEFAULT_FIRE_TIMES_NS, "When each row fires after its tick starts.", unit="ns")
    channelId: UIntArray = attribute(DEFAULT_CHANNELS, "Each row's label, which its points carry as `ChannelId`.")
    rangeId: UIntArray = attribute((), "Empty, or one entry a row. It has no effect on the output.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_row_counts(self, ("azimuthDeg", "elevationDeg", "fireTimeNs", "channelId"), ("rangeId",))
        return self


def _in_pairs(azimuths: tuple[float, ...]) -> tuple[float, ...]:
    if len(azimuths) % 2:
        raise ValueError(f"should be pairs of azimuths, not {len(azimuths)} numbers")
    return azimuths


def _rising(distances_m: tuple[float, ...]) -> tuple[float, ...]:
    if not 0.01 <= distances_m[0] < distances_m[1] <= 1000:
        raise ValueError(f"should be two rising distances from 0.01 to 1000 m, not {list(distances_m)}")
    return distances_m


class BaseLidarConfig(OmniConfig):
    """This is what the WPM and Core schemas share: our own settings, and attributes with one meaning in both."""

    waveLengthNm: Float = attribute(903.0, "Wavelength of the laser, which materials respond to.", unit="nm", gt=0)
    focusDistM: Float = attribute(0.15, "Range from which the detector collects the whole spot.", unit="m", gt=0)
    effectiveApertureSizeM: Float = attribute(0.01, "Diameter of the receiver's aperture.", unit="m", gt=0)
    quantumEfficiency: Float = attribute(0.9, "Share of arriving photons that are counted.", ge=0, le=1)
    pixelPitch: Float = attribute(40.0, "Size of a detector pixel.", unit="um", gt=0)
    calibrationGain: Float = attribute(40.0, "Factor on the received signal.", ge=0)
    bitDepthResolution: Float = attribute(65536.0, "Counts at which the detector saturates.", gt=0)

    elementsCoordsType: Literal["CARTESIAN", "SPHERICAL"] = attribute(
        "SPHERICAL",
        "Whether `Coordinates` holds x, y and z, or azimuth, elevation and range. ROS clouds always have x, y and z.",
        presentation=True,
    )
    outputFrameOfReference: Literal["SENSOR", "WORLD", "CUSTOM"] = attribute(
        "SENSOR", "The frame that points are given in.", presentation=True
    )
    customFrameOfReferenceTrafo: Annotated[FloatArray, Len(6, 6)] = attribute(
        (0.0,) * 6,
        "x, y, z, roll, pitch and yaw that take a point from the sensor frame to `CUSTOM`. No effect otherwise.",
        unit="m, rad",
        presentation=True,
    )
    includeInvalidPoints: Bool = attribute(False, "Whether slots with no return stay in the output.")
    partialOutputs: Bool = attribute(False, "Whether each step delivers its slice of the scan.")
    instantLidar: Bool = attribute(False, "Whether all rows fire at one moment, when the scan's period ends.")
    intensityMappingEncoding: FloatArray = attribute(
        (), "Lookup table of the mappings that encode. No effect with the others.", presentation=True
    )

    overlap_m: Annotated[Double2, AfterValidator(_rising)] = setting(
        (1.5, 40.0),
        "The distances at which the detector begins to see the beam, and sees all of it. Only fog and clouds read it.",
        unit="m",
    )
    point_layout: PointLayoutName = setting(
        "default",
        "The fields of the cloud on `~/points`. Only `labels` affects frames in Python, which gain the label channels.",
        presentation=True,
    )
    boxes: Bool = setting(
        False,
        "Whether to give the 3D box of each labelled object in range, with the points that lie on it.",
        presentation=True,
    )
    blocked_sectors: Annotated[FloatArray, AfterValidator(_in_pairs)] = setting(
        (),
        "Pairs of azimuths between which nothing is seen, each counterclockwise from the first. Left is positive.",
        unit="deg",
        presentation=True,
    )
    scan_ring: Int = setting(
        -1,
        "The ring that `~/scan` shows. With -1 there is a scan only if all rows lie in one plane.",
        presentation=True,
        ge=-1,
    )
    scan_order: Literal["firing", "counterclockwise"] = setting(
        "firing",
        "The order of the beams on `~/scan`. For a clockwise lidar, `firing` gives a negative `angle_increment`, and "
        "`counterclockwise` a negative `time_increment` and a stamp at the end of the sweep.",
        presentation=True,
    )

    def timing(self) -> Timing:
        return replace(super().timing(), instant=self.instantLidar, partial=self.partialOutputs)

    @abstractmethod
    def compile(self, tile_count: int = 1) -> tuple["LidarConfig", ScheduleTable]:
        """Returns the optics, processing and output as WPM attributes, and the schedule.

        Raises ConfigError, before allocating, where that many tiles would exceed a limit.
        """


class LidarConfig(VendorConfig, BaseLidarConfig):
    """This is the configuration of a lidar that is written in the WPM schema."""

    usd_prefix: ClassVar[str] = "omni:sensor:LidarWpm:"
    api_schema: ClassVar[str] = "OmniSensorGenericLidarWpmAPI"

    modelName: String = attribute("LidarWpm", "Selects the model.", scope="shared", read_only=True)

    scanType: Literal["rotary", "solidState"] = attribute(
        "rotary", "Whether a pattern is stepped around an azimuth window, or fired once a scan."
    )
    nearRangeM: Float = attribute(0.3, "Returns nearer than this are not reported.", unit="m", ge=0)
    farRangeM: Float = attribute(200.0, "Returns farther than this are not reported.", unit="m", gt=0)
    startAzimuthOffsetDeg: Float = attribute(0.0, "Turns the whole window to the left. Rotary only.", unit="deg")
    validStartAzimuthDeg: Float = attribute(0.0, "Where the azimuth window starts. Rotary only.", unit="deg")
    validEndAzimuthDeg: Float = attribute(
        360.0, "Where the azimuth window ends; at or below its start, it wraps through 360. Rotary only.", unit="deg"
    )
    rotPatternFiringResDeg: Float = attribute(
        0.1, "The window divided by this, rounded up, is the number of ticks. Rotary only.", unit="deg", gt=0
    )
    firingPatternDwellTicks: UInt = attribute(
        1, "Ticks, or solid-state scans, that fire one pattern before the next takes over.", gt=0
    )
    maxReturns: UInt = attribute(2, "Most returns from one firing; at most 8 in the direct modes.", ge=1, le=255)
    tiledSubSampling: UInt = attribute(0, "Keeps one row in this many. 0 and 1 keep them all.")
    firingPattern: dict[str, FiringPattern] = {"p001": FiringPattern()}  # noqa: RUF012

    rayType: Literal["idealized", "gaussianBeam"] = attribute(
        "idealized", "A thin ray, or a beam that an edge can split. Beams need the `waveform` mode."
    )
    peakPowerW: Float = attribute(5.35, "Peak power of a pulse. No effect in `directMaterial`.", unit="W", gt=0)
    pulseTimeNs: UInt = attribute(
        2, "Width of a pulse at half its peak. No effect in `directMaterial`.", unit="ns", gt=0
    )
    Msquared: Float = attribute(1.4, "Beam quality, which sets the waist of a `gaussianBeam`; 1 is ideal.", gt=0)
    beamDivergenceHorDeg: Float = attribute(
        0.024, "Horizontal half-angle of the beam. Acts on `gaussianBeam` and `directMaterial`.", unit="deg", gt=0
    )
    beamDivergenceVerDeg: Float = attribute(
        0.018, "Vertical half-angle of the beam. Acts on `gaussianBeam` and `directMaterial`.", unit="deg", gt=0
    )

    jitterAzimuthMeanDeg: Float = attribute(0.0, "Mean of each ray's azimuth jitter.", unit="deg")
    jitterAzimuthStdDevDeg: Float = attribute(0.005, "Spread of each ray's azimuth jitter.", unit="deg", ge=0)
    jitterElevationMeanDeg: Float = attribute(0.0, "Mean of each ray's elevation jitter.", unit="deg")
    jitterElevationStdDevDeg: Float = attribute(0.0, "Spread of each ray's elevation jitter.", unit="deg", ge=0)
    offsetAzimuthMeanDeg: Float = attribute(0.0, "Mean of a second azimuth error, added to the jitter.", unit="deg")
    offsetAzimuthStdDevDeg: Float = attribute(0.0, "Spread of the second azimuth error.", unit="deg", ge=0)
    offsetElevationMeanDeg: Float = attribute(0.0, "Mean of a second elevation error, added to the jitter.", unit="deg")
    offsetElevationStdDevDeg: Float = attribute(0.0, "Spread of the second elevation error.", unit="deg", ge=0)

    detectorNoiseVariance: Float = attribute(
        0.135, "Variance of the shot noise for each count of signal. No effect in `directMaterial`.", ge=0
    )
    tofBinWidthNs: Float = attribute(
        0.0, "Width of a time-of-flight bin; 0 is half the pulse's. `waveform` only.", unit="ns", ge=0
    )
    sparseTofBinCapacity: UInt = attribute(
        32, "Time-of-flight bins that one firing may fill. `waveform` only.", gt=0, le=MAX_TOF_BINS
    )
    pulseDepositSupportSigma: Float = attribute(
        3.0, "Standard deviations of a pulse that are spread into bins, each way. `waveform` only.", gt=0
    )
    pulseDepositWeightEpsilon: Float = attribute(
        0.0001, "A smaller share of a pulse than this opens no bin. `waveform` only.", ge=0
    )
    peakPhotonThreshold: Float = attribute(
        0.0, "Counts that a bin, or a `directDetector` return, has to exceed. No effect in `directMaterial`.", ge=0
    )
    peakSumThresholdScale: Float = attribute(
        1.0, "Factor on the calibration target's signal, which a lobe has to reach. `waveform` only.", gt=0
    )
    detectorFovHorizontalDeg: Float = attribute(
        1.5, "Full width of the detector's view, at whose edge it is blind.", unit="deg", gt=0, lt=180
    )
    detectorFovVerticalDeg: Float = attribute(
        1.5, "Full height of the detector's view, at whose edge it is blind.", unit="deg", gt=0, lt=180
    )
    minDetectableReflectance: Float = attribute(
        0.1, "Reflectance of the matte calibration target that is just detected. 0 lifts that threshold.", ge=0, le=1
    )
    minDetectableReflectanceRangeM: Float = attribute(200.0, "Range of the calibration target.", unit="m", gt=0)
    minDistBetweenReturnsM: Float = attribute(0.4, "Least distance between two returns of a firing.", unit="m", ge=0)

    returnProcessingMode: Literal["waveform", "directDetector", "directMaterial"] = attribute(
        "waveform", "Finds returns in a time-of-flight histogram, or judges each hit by its photons or its material."
    )
    directMaterialReferenceDistanceM: Float = attribute(
        1.0, "Range beyond which the signal falls with its square. `directMaterial` only.", unit="m", gt=0
    )
    directMaterialIntensityThreshold: Float = attribute(
        0.0, "Raw intensity that a return has to exceed. `directMaterial` only.", ge=0, le=1
    )
    useVisualMaterialInputs: Bool = attribute(False, "Whether a surface's colour, roughness and shading normal count.")

    outputMotionCompensationState: Bool = attribute(
        False, "Whether points are deskewed to the pose at the start of the scan.", presentation=True
    )
    intensityProcessing: Literal["rangeNormalized", "raw"] = attribute(
        "rangeNormalized", "Whether intensity is apparent reflectivity or the detector's response.", presentation=True
    )
    intensityMappingType: Literal["linear", "nonlinear", "nonlinearEncodingOnly", "nonlinearDecodingOnly"] = attribute(
        "linear", "`nonlinear` and `nonlinearEncodingOnly` look intensity up in the encoding table.", presentation=True
    )
    intensityScale: Float = attribute(2.55, "Intensity at full scale.", presentation=True, ge=0)

    spin_direction: Literal["counterclockwise", "clockwise"] = setting(
        "counterclockwise", "Seen from above. A clockwise sweep runs from the window's end to its start. Rotary only."
    )
    sweep: Literal["spread", "turn"] = setting(
        "spread",
        "`spread` stretches the ticks over the window and the period. `turn` makes one revolution a scan in steps of "
        "exactly `rotPatternFiringResDeg`, fires only inside the window, and repeats no direction. Rotary only.",
    )
    nod_amplitude_deg: Float = setting(
        0.0, "How far every row swings up and down as the head turns. Rotary only.", unit="deg", ge=0, le=90
    )
    nod_rate_hz: Float = setting(0.0, "Swings a second. No effect without `nod_amplitude_deg`.", unit="Hz", ge=0)
    nod_scans: UInt = setting(
        1, "Scans after which the swing, and a spin at `spin_rate_hz`, start over.", ge=1, le=MAX_PATTERNS
    )
    spin_rate_hz: Float = setting(
        0.0,
        "Revolutions a second of a head that turns many times in a scan, and carries on for `nod_scans` scans. The "
        "window and the resolution then only time the ticks. With 0 they give the heading too. Rotary only.",
        unit="Hz",
        ge=0,
        le=1e6,
    )
    fan_deg: Annotated[FloatArray, Len(2, 2)] = setting(
        (0.0, 0.0),
        "Spreads a pattern's rows along a fan that rolls as the head turns. These are its lengths at the bottom and at "
        "the top of the nod. Rotary only.",
        unit="deg",
    )
    head_turns_in_tick: Bool = setting(
        False, "Whether the head goes on turning during a tick, so that later rows point further round. Rotary only."
    )
    beam_radius_m: Float = setting(
        0.0, "How far from the axis beams start, toward the heading. Rotary only.", unit="m", ge=0, le=10
    )
    beam_height_m: Float = setting(
        0.0, "How far above the sensor's origin beams start. Rotary only.", unit="m", ge=-10, le=10
    )
    beam_focal_m: Float = setting(
        0.0, "Each beam starts lower by this times the tangent of its elevation. Rotary only.", unit="m", ge=0, le=10
    )
    beam_heights_m: FloatArray = setting(
        (), "How much higher each row's beam starts: empty, or one entry a row. Rotary only.", unit="m"
    )

    ideal: Bool = setting(
        False,
        "Makes the lidar exact: thin rays, with no noise, range steps or missed returns. Its schedule, its range "
        "window and its `surfaces` stay as they are.",
    )
    surfaces: Literal["lambertian", "clean", "dirty"] = setting(
        "lambertian",
        "With `clean` and `dirty`, rough materials stay bright at grazing angles. With `clean`, glass, mirrors and "
        "water also return light only near their normal.",
    )
    detector: Literal["threshold", "snr"] = setting(
        "threshold",
        "With `snr`, each echo's signal-to-noise ratio sets its noise and its chance of being missed, edges split the "
        "beam, and intensities are whole percentages. It has no effect outside the `waveform` mode.",
    )
    range_noise_m: Float = setting(
        0.0,
        "Standard deviation of Gaussian noise on each range. The `snr` detector adds more for weak echoes, unless this "
        "is 0.",
        unit="m",
        ge=0,
    )
    range_step_m: Float = setting(
        0.0, f"Ranges are multiples of this, unless it is 0. {_NEEDS_SNR}", unit="m", ge=0, le=10
    )
    speckle_contrast: Float = setting(
        0.0,
        f"Relative spread of a strong echo's signal, unless `detectorNoiseVariance` is 0. {_NEEDS_SNR}",
        ge=0,
        le=1,
    )
    dark_counts: Float = setting(1.0, f"Background counts in one echo, in the dark. {_NEEDS_SNR}", ge=1e-3, le=1e9)
    daylight_counts: Float = setting(
        0.0,
        "The `ambient` counts of level white ground while the weather's sun is 50 degrees high; 0 is a dark room. "
        f"Daylight adds noise and shortens the reach. {_NEEDS_SNR}",
        ge=0,
        le=1e9,
    )
    return_order: Literal["strongest_first", "nearest_first", "farthest_first"] = setting(
        "strongest_first",
        "The order of a firing's returns. The last two keep the last echo as well as the strongest, if `maxReturns` "
        f"is above 1. {_NEEDS_SNR}",
    )

    cloud_stamp: Literal["start", "end"] = setting(
        "start",
        "With `end`, a cloud on `~/points` is stamped at the scan's last firing and its `time` is negative, as "
        "Velodyne's driver has it.",
        presentation=True,
    )
    cloud_frame: Literal["sensor", "os_lidar"] = setting(
        "sensor",
        "With `os_lidar`, points in the `SENSOR` frame are given in one that is turned by 180 degrees and raised by "
        "`beam_height_m`, as Ouster's driver has it.",
        presentation=True,
    )

    @property
    def has_snr_detector(self) -> bool:
        """Whether the `snr` detector is in use."""
        return self.detector == "snr" and self.returnProcessingMode == "waveform" and not self.ideal

    def idle_setting_warnings(self) -> list[str]:
        """Returns a warning if settings of the `snr` detector are changed while it is off, unless by `ideal`."""
        changed = [name for name in _SNR_SETTINGS if getattr(self, name) != LidarConfig.model_fields[name].default]
        if self.has_snr_detector or self.ideal or not changed:
            return []
        return [f"{', '.join(changed)}: no effect unless detector is snr and returnProcessingMode is waveform"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if faults := list(self._faults()):
            raise ValueError("; ".join(faults))
        self.timing()
        self._checked_plan(tile_count=1)
        return self

    def _faults(self) -> Iterator[str]:
        mode = self.returnProcessingMode
        if fraction(self.frameRate) <= 0:
            yield "frameRate: should be positive"
        if self.farRangeM <= self.nearRangeM:
            yield f"farRangeM: should be greater than nearRangeM ({self.nearRangeM:g}), not {self.farRangeM:g}"
        if not 1 <= len(self.firingPattern) <= MAX_PATTERNS:
            yield f"firingPattern: there should be 1 to {MAX_PATTERNS} patterns, not {len(self.firingPattern)}"
        if mode != "waveform" and self.rayType != "idealized":
            yield f"rayType: should be idealized when returnProcessingMode is {mode}"
        if mode != "waveform" and self.maxReturns > MAX_DIRECT_RETURNS:
            yield f"maxReturns: should be at most {MAX_DIRECT_RETURNS} when returnProcessingMode is {mode}"
        if self.intensityMappingType in ("nonlinear", "nonlinearEncodingOnly") and not self.intensityMappingEncoding:
            yield f"intensityMappingEncoding: should not be empty with the mapping {self.intensityMappingType}"
        if self.beam_heights_m and len(self.beam_heights_m) != sum(rows.row_counts([*self.firingPattern.values()])):
            yield "beam_heights_m: should be empty, or have one entry for each row of the firing patterns"
        if not all(abs(height_m) <= 10 for height_m in self.beam_heights_m):
            yield "beam_heights_m: should be from -10 to 10"
        if not all(0 <= length <= 90 for length in self.fan_deg):
            yield "fan_deg: should be from 0 to 90"
        if self.cloud_stamp == "end" and self.point_layout in ("ouster", "autoware"):
            yield f"cloud_stamp: should be start with the layout {self.point_layout}, whose times cannot be negative"
        if self.cloud_stamp == "end" and self.outputMotionCompensationState:
            yield "cloud_stamp: should be start with outputMotionCompensationState, which deskews to the scan's start"
        support_ns = 2 * self.pulseDepositSupportSigma * self.pulseTimeNs / FWHM_PER_SIGMA
        if mode == "waveform" and support_ns > MAX_TOF_BINS * (self.tofBinWidthNs or self.pulseTimeNs / 2):
            yield (
                f"one pulse covers more than the limit of {MAX_TOF_BINS} bins: "
                "raise tofBinWidthNs, or lower pulseDepositSupportSigma or pulseTimeNs"
            )

    def compile(self, tile_count: int = 1) -> tuple["LidarConfig", ScheduleTable]:
        plan = self._checked_plan(tile_count)
        config = self._in_effect()
        return config, schedule.compile_wpm(plan, self._head(), config.range_noise_m)

    def _in_effect(self) -> "LidarConfig":
        """Returns the configuration with `ideal` and `cloud_frame` spelt out in the attributes that they stand for."""
        changes: dict[str, object] = dict(_IDEAL) if self.ideal else {}
        if self.cloud_frame == "os_lidar" and self.outputFrameOfReference == "SENSOR":
            changes["outputFrameOfReference"] = "CUSTOM"
            changes["customFrameOfReferenceTrafo"] = (0.0, 0.0, -self._head().height_m, 0.0, 0.0, math.pi)
        return self.model_copy(update=changes) if changes else self

    def _head(self) -> Head:
        scan_rate_hz = float(self.timing().rate)
        if self.scanType != "rotary":
            return Head(scan_rate_hz)
        return Head(
            scan_rate_hz,
            turns_in_tick=self.head_turns_in_tick,
            spin_rate_hz=self.spin_rate_hz,
            nod_amplitude_deg=self.nod_amplitude_deg,
            nod_rate_hz=self.nod_rate_hz,
            fan_deg=self.fan_deg,
            radius_m=self.beam_radius_m,
            height_m=self.beam_height_m,
            focal_m=self.beam_focal_m,
            row_heights_m=self.beam_heights_m,
        )

    def _checked_plan(self, tile_count: int) -> schedule.FiringPlan:
        is_rotary = self.scanType == "rotary"
        plan = schedule.FiringPlan(
            patterns=gather_patterns([self.firingPattern[name] for name in sorted(self.firingPattern)]),
            ticks=self._rotary_ticks() if is_rotary else schedule.SINGLE_TICK,
            is_rotary=is_rotary,
            dwell=self.firingPatternDwellTicks,
            subsampling=self.tiledSubSampling,
            is_instant=self.instantLidar,
            sweeps=self.nod_scans if is_rotary and (self.nod_amplitude_deg or self.spin_rate_hz) else 1,
        )
        remedy = "shorten the firing patterns or raise tiledSubSampling"
        if is_rotary:
            remedy = "raise rotPatternFiringResDeg or tiledSubSampling"
        if plan.sweeps > 1:
            remedy += ", or lower nod_scans"
        plan.check(self.maxReturns, tile_count, remedy)
        return plan

    def _rotary_ticks(self) -> schedule.Ticks:
        span_deg = self.validEndAzimuthDeg - self.validStartAzimuthDeg
        if span_deg <= 0:
            span_deg = span_deg % 360 or 360.0
        return schedule.window_ticks(
            start_deg=self.validStartAzimuthDeg + self.startAzimuthOffsetDeg,
            span_deg=span_deg,
            resolution_deg=self.rotPatternFiringResDeg,
            period_ns=float(NS_PER_S / self.timing().rate),
            turns=self.sweep == "turn",
            clockwise=self.spin_direction == "clockwise",
        )
