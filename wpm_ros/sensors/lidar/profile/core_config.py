"""The attributes of NVIDIA's Core lidar schema that we carry over, and what they are to the WPM lidar."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from wpm_ros.attributes.config import Group
from wpm_ros.attributes.fields import Float, FloatArray, String, UInt, UIntArray, attribute
from wpm_ros.core.timing import NS_PER_S, Timing
from wpm_ros.sensors.base.scheduling import fraction
from wpm_ros.sensors.lidar.profile import core_schedule, rows, schedule
from wpm_ros.sensors.lidar.profile.config import (
    DEFAULT_AZIMUTHS_DEG,
    DEFAULT_CHANNELS,
    DEFAULT_ELEVATIONS_DEG,
    DEFAULT_FIRE_TIMES_NS,
    BaseLidarConfig,
    LidarConfig,
    check_row_counts,
    gather_patterns,
)
from wpm_ros.sensors.lidar.profile.limits import MAX_PATTERNS
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

_MAPPINGS = {
    "LINEAR": "linear",
    "NONLINEAR": "nonlinear",
    "NONLINEAR_ENCODING_ONLY": "nonlinearEncodingOnly",
    "NONLINEAR_DECODING_ONLY": "nonlinearDecodingOnly",
}


class EmitterState(Group):
    """An emitter state lists the emitters that fire in one tick."""

    api_schema: ClassVar[str] = "OmniSensorGenericLidarCoreEmitterStateAPI"

    azimuthDeg: FloatArray = attribute(
        DEFAULT_AZIMUTHS_DEG, "Each emitter's azimuth from that of its tick, positive to the right.", unit="deg"
    )
    elevationDeg: FloatArray = attribute(DEFAULT_ELEVATIONS_DEG, "Each emitter's elevation, positive up.", unit="deg")
    fireTimeNs: UIntArray = attribute(DEFAULT_FIRE_TIMES_NS, "When each fires after its tick starts.", unit="ns")
    channelId: UIntArray = attribute(DEFAULT_CHANNELS, "Each emitter's label, which its points carry as `ChannelId`.")
    bank: UIntArray = attribute((), "Each emitter's scan line, which becomes its ring. Solid state only.")
    rangeId: UIntArray = attribute((), "Each emitter's entry of `rangesMinM` and `rangesMaxM`; empty is entry 0.")
    horOffsetM: FloatArray = attribute((), "How far each emitter is to the left of the head's axis.", unit="m")
    vertOffsetM: FloatArray = attribute((), "How far each emitter is above the prim.", unit="m")

    @model_validator(mode="after")
    def _check(self) -> Self:
        required = ("azimuthDeg", "elevationDeg", "fireTimeNs", "channelId")
        check_row_counts(self, required, ("bank", "rangeId", "horOffsetM", "vertOffsetM"))
        return self


class CoreLidarConfig(BaseLidarConfig):
    """This is the configuration of a lidar that is written in the Core schema."""

    usd_prefix: ClassVar[str] = "omni:sensor:Core:"
    api_schema: ClassVar[str] = "OmniSensorGenericLidarCoreAPI"

    modelName: String = attribute(
        "LidarCore", "Any name but `LidarWpm` selects this model.", scope="shared", read_only=True
    )
    modelVersion: String = attribute("latest", "A label, with no effect on the output.", scope="shared")

    scanType: Literal["ROTARY", "SOLID_STATE"] = attribute(
        "ROTARY", "Whether the emitters are stepped around a full turn, or fired once a scan."
    )
    rotationDirection: Literal["CW", "CCW"] = attribute("CW", "Spin direction, seen from above. Rotary only.")
    rotPatternFiringResDeg: Float = attribute(0.1, "Exact step between ticks. Rotary only.", unit="deg", gt=0)
    startAzimuthOffsetDeg: Float = attribute(0.0, "Turns the whole scan to the right. Rotary only.", unit="deg")
    validStartAzimuthDeg: Float = attribute(
        0.0, "Clockwise angle, before the offset, from which emitters fire. Rotary only.", unit="deg"
    )
    validEndAzimuthDeg: Float = attribute(
        360.0, "Clockwise angle up to which they fire; below the start, it wraps through 360. Rotary only.", unit="deg"
    )
    stateResolutionStep: UInt = attribute(
        1, "Ticks, or solid-state scans, that fire one emitter state before the next takes over.", gt=0
    )
    maxReturns: UInt = attribute(2, "Most returns from one firing.", ge=1, le=255)
    tiledSubSampling: UInt = attribute(0, "Keeps one firing in this many. 0 and 1 keep them all.")
    emitterState: dict[str, EmitterState] = {"s001": EmitterState()}  # noqa: RUF012

    nearRangeM: Float = attribute(0.3, "Nearest range that is reported, without range regions.", unit="m", ge=0)
    farRangeM: Float = attribute(200.0, "Farthest range that is reported.", unit="m", gt=0)
    rangesMinM: FloatArray = attribute((), "Near end of each range region.", unit="m")
    rangesMaxM: FloatArray = attribute((), "Far end of each range region.", unit="m")
    rangeOffsetM: Float = attribute(0.0, "Rays pass through whatever is nearer than this.", unit="m", ge=0)
    rangeAccuracyM: Float = attribute(0.02, "Standard deviation of Gaussian noise on each range.", unit="m", ge=0)
    minDistBetweenEchosM: Float = attribute(
        0.4, "Least distance between two returns, and for `IDEALIZED` rays a second near limit.", unit="m", ge=0
    )
    minReflectance: Float = attribute(0.1, "Reflectance of the matte target that is just detected.", ge=0, le=1)
    minReflectionRangeM: Float = attribute(200.0, "Range of that target.", unit="m", gt=0)

    rayType: Literal["IDEALIZED", "GAUSSIAN_BEAM", "UNIFORM_BEAM"] = attribute(
        "IDEALIZED", "A thin ray, or a beam that an edge can split. Both beams are traced as Gaussian."
    )
    peakPowerW: Float = attribute(10.0, "Peak power of a pulse.", unit="W", gt=0)
    pulseTimeNs: UInt = attribute(6, "Width of a pulse at half its peak.", unit="ns", gt=0)
    Msquared: Float = attribute(1.4, "Beam quality; 1 is ideal. Beams only.", gt=0)
    beamWaistHorM: Float = attribute(0.002, "Horizontal waist of a beam that has no divergence.", unit="m", ge=0)
    beamWaistVerM: Float = attribute(0.002, "Vertical waist of a beam that has no divergence.", unit="m", ge=0)
    divergenceHorDeg: Float = attribute(
        0.0, "Horizontal half-angle of a beam. If either is 0, both follow from the waists.", unit="deg", ge=0
    )
    divergenceVerDeg: Float = attribute(0.0, "Vertical half-angle of a beam.", unit="deg", ge=0)
    azimuthErrorMean: Float = attribute(0.0, "Mean of each ray's azimuth error, to the right.", unit="deg")
    azimuthErrorStd: Float = attribute(0.005, "Spread of each ray's azimuth error.", unit="deg", ge=0)
    elevationErrorMean: Float = attribute(0.0, "Mean of each ray's elevation error.", unit="deg")
    elevationErrorStd: Float = attribute(0.0, "Spread of each ray's elevation error.", unit="deg", ge=0)

    outputMotionCompensationState: Literal["NONCOMPENSATED", "COMPENSATED"] = attribute(
        "NONCOMPENSATED", "Whether points are deskewed to the pose at the start of the scan.", presentation=True
    )
    intensityProcessing: Literal["NORMALIZATION", "RAW", "CORRECTION"] = attribute(
        "NORMALIZATION",
        "Whether intensity is apparent reflectivity or the detector's response. `CORRECTION` acts as `RAW`.",
        presentation=True,
    )
    intensityMappingType: Literal["LINEAR", "NONLINEAR", "NONLINEAR_ENCODING_ONLY", "NONLINEAR_DECODING_ONLY"] = (
        attribute("LINEAR", "`NONLINEAR` and `NONLINEAR_ENCODING_ONLY` use the encoding table.", presentation=True)
    )
    intensityScalePercent: Float = attribute(255.0, "Intensity at full scale, times 100.", presentation=True, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if faults := list(self._faults()):
            raise ValueError("; ".join(faults))
        self._checked_plan(tile_count=1)
        self._as_wpm()
        return self

    def _faults(self) -> Iterator[str]:
        if fraction(self.frameRate) < 0:
            yield "frameRate: should not be negative"
        if not 1 <= len(self.emitterState) <= MAX_PATTERNS:
            yield f"emitterState: there should be 1 to {MAX_PATTERNS} states, not {len(self.emitterState)}"
        if len(self.rangesMinM) != len(self.rangesMaxM):
            yield f"rangesMaxM: should be as long as rangesMinM ({len(self.rangesMinM)}), not {len(self.rangesMaxM)}"
            return
        for name, state in self.emitterState.items():
            if self.rangesMinM and max(state.rangeId, default=0) >= len(self.rangesMinM):
                yield f"emitterState.{name}.rangeId: should be below the {len(self.rangesMinM)} entries of rangesMinM"
        for near, far in self.windows_m():
            if far <= near:
                yield (
                    f"no range is left between {near:g} m (nearRangeM, rangesMinM or minDistBetweenEchosM) "
                    f"and {far:g} m (farRangeM or rangesMaxM)"
                )
        if not (self.divergenceHorDeg and self.divergenceVerDeg) and not (self.beamWaistHorM and self.beamWaistVerM):
            yield "give both divergenceHorDeg and divergenceVerDeg, or both beamWaistHorM and beamWaistVerM"

    def timing(self) -> Timing:
        """Returns when the scans happen. A rate of zero flashes the whole scan, at 30 Hz."""
        timing = super().timing()
        return timing if self.frameRate[0] else replace(timing, instant=True)

    def windows_m(self) -> list[tuple[float, float]]:
        """Returns the nearest and farthest reported range of each region."""
        least = self.minDistBetweenEchosM if self.rayType == "IDEALIZED" else 0.0
        regions = list(zip(self.rangesMinM, self.rangesMaxM, strict=True)) or [(self.nearRangeM, self.farRangeM)]
        return [(max(near, least), min(far, self.farRangeM)) for near, far in regions]

    def compile(self, tile_count: int = 1) -> tuple[LidarConfig, ScheduleTable]:
        plan = self._checked_plan(tile_count)
        return self._as_wpm(), core_schedule.compile_core(plan, self._emitters())

    def _states(self) -> list[EmitterState]:
        return [self.emitterState[name] for name in sorted(self.emitterState)]

    def _checked_plan(self, tile_count: int) -> schedule.FiringPlan:
        """Returns the plan of a whole turn, all of which counts toward the limits, whatever the window."""
        timing = self.timing()
        is_rotary = self.scanType == "ROTARY"
        ticks = schedule.SINGLE_TICK
        remedy = "shorten the emitter states or raise tiledSubSampling"
        if is_rotary:
            ticks = core_schedule.turn_ticks(
                offset_deg=self.startAzimuthOffsetDeg,
                resolution_deg=self.rotPatternFiringResDeg,
                period_ns=float(NS_PER_S / timing.rate),
                clockwise=self.rotationDirection == "CW",
            )
            remedy = "raise rotPatternFiringResDeg or tiledSubSampling"
        plan = schedule.FiringPlan(
            patterns=gather_patterns(self._states()),
            ticks=ticks,
            is_rotary=is_rotary,
            dwell=self.stateResolutionStep,
            subsampling=self.tiledSubSampling,
            is_instant=timing.instant,
        )
        plan.check(self.maxReturns, tile_count, remedy)
        return plan

    def _emitters(self) -> core_schedule.CoreEmitters:
        states = self._states()
        has_banks = self.scanType == "SOLID_STATE" and all(state.bank for state in states)
        return core_schedule.CoreEmitters(
            lines=rows.gather(states, "bank" if has_banks else "channelId", np.uint32),
            lefts_m=rows.gather(states, "horOffsetM"),
            ups_m=rows.gather(states, "vertOffsetM"),
            range_ids=rows.gather(states, "rangeId", np.int64),
            range_windows_m=np.array(self.windows_m()),
            azimuth_window_deg=(self.validStartAzimuthDeg, self.validEndAzimuthDeg),
            start_distance_m=self.rangeOffsetM,
            range_noise_m=self.rangeAccuracyM,
        )

    def _divergences_deg(self) -> tuple[float, ...]:
        if self.divergenceHorDeg and self.divergenceVerDeg:
            return self.divergenceHorDeg, self.divergenceVerDeg
        spread_m = self.Msquared * self.waveLengthNm * 1e-9 / math.pi
        return tuple(math.degrees(spread_m / waist_m) for waist_m in (self.beamWaistHorM, self.beamWaistVerM))

    def _as_wpm(self) -> LidarConfig:
        """Returns everything but the schedule in the WPM schema's attributes. One row stands in for the schedule."""
        timing = self.timing()
        nears, fars = zip(*self.windows_m(), strict=True)
        horizontal_deg, vertical_deg = self._divergences_deg()
        same = [name for name in BaseLidarConfig.model_fields if name not in ("modelName", "modelVersion")]
        same += ["maxReturns", "peakPowerW", "pulseTimeNs", "Msquared"]
        return LidarConfig.from_flat(
            {name: getattr(self, name) for name in same}
            | {f"firingPattern.p001.{name}": [0] for name in ("azimuthDeg", "elevationDeg", "fireTimeNs", "channelId")}
            | {
                "scanType": "solidState",
                "frameRate": self.frameRate if self.frameRate[0] else float(timing.rate),
                "instantLidar": timing.instant,
                "nearRangeM": min(nears),
                "farRangeM": max(fars),
                "rayType": "idealized" if self.rayType == "IDEALIZED" else "gaussianBeam",
                "beamDivergenceHorDeg": horizontal_deg,
                "beamDivergenceVerDeg": vertical_deg,
                "jitterAzimuthMeanDeg": -self.azimuthErrorMean,
                "jitterAzimuthStdDevDeg": self.azimuthErrorStd,
                "jitterElevationMeanDeg": self.elevationErrorMean,
                "jitterElevationStdDevDeg": self.elevationErrorStd,
                # Core has no such attribute, and at the milliwatts that some assets state it would swamp the signal.
                "detectorNoiseVariance": 0.0,
                "minDistBetweenReturnsM": self.minDistBetweenEchosM,
                "minDetectableReflectance": self.minReflectance,
                "minDetectableReflectanceRangeM": self.minReflectionRangeM,
                "outputMotionCompensationState": self.outputMotionCompensationState == "COMPENSATED",
                "intensityProcessing": "rangeNormalized" if self.intensityProcessing == "NORMALIZATION" else "raw",
                "intensityMappingType": _MAPPINGS[self.intensityMappingType],
                "intensityScale": self.intensityScalePercent / 100,
                "range_noise_m": self.rangeAccuracyM,
            }
        )
