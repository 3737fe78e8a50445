"""The attributes of `OmniSensorGenericAcousticWpmAPI`, and the rules that span several of them."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, field_validator, model_validator

from wpm_ros.attributes.config import Group
from wpm_ros.attributes.fields import (
    Bool,
    Double,
    Float,
    Float3,
    FloatArray,
    String,
    UInt,
    UIntArray,
    attribute,
    setting,
)
from wpm_ros.sensors.acoustic.detector import RangeDetector
from wpm_ros.sensors.base.scheduling import OmniConfig, Ratio
from wpm_ros.tracing.weather import air

MAX_WAYS = 255
"""The most signal ways, and also the most mounts, groups, sequences and events of a sequence."""
MAX_LOBE_RAYS = 2**22
MAX_COEFFICIENTS = 32
MAX_MOUNT_OFFSET_M = 1000

_BASIC_ONLY = " Interference mode ignores it."
_RANGE_ONLY = " It affects only the Range topics."
_EVENT_ARRAYS = ("eventTimeNs", "txSensorId", "rxGroupId", "channel")


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


class SensorMount(Group):
    """The pose of one transducer in the sensor's frame."""

    api_schema: ClassVar[str] = "OmniSensorWpmAcousticSensorMountAPI"

    position: Float3 = attribute(
        (0.0, 0.0, 0.0), "Where the transducer sits in the sensor frame: x forward, y left, z up.", unit="m"
    )
    rotation: Float3 = attribute(
        (0.0, 0.0, 0.0), "Its roll, pitch and yaw in the sensor frame. A negative pitch tilts it up.", unit="deg"
    )

    @field_validator("position")
    @classmethod
    def _check_position(cls, position: tuple[float, ...]) -> tuple[float, ...]:
        if max(map(abs, position)) > MAX_MOUNT_OFFSET_M:
            raise ValueError(f"should be within {MAX_MOUNT_OFFSET_M} m of the sensor along each axis")
        return position


class ReceiverGroup(Group):
    """A set of mounts that listen together."""

    api_schema: ClassVar[str] = "OmniSensorWpmAcousticRxGroupAPI"

    receiverIndices: UIntArray = attribute((0,), "The mounts that listen together, counted from 0 in name order.")


class FiringSequence(Group):
    """The events of one capture, as four arrays with an entry for each event."""

    api_schema: ClassVar[str] = "OmniSensorWpmAcousticFiringSeqAPI"

    eventTimeNs: FloatArray = attribute((0.0,), "When each event fires, after the start of the capture.", unit="ns")
    txSensorId: UIntArray = attribute((0,), "The mount that fires in each event, counted from 0 in name order.")
    rxGroupId: UIntArray = attribute((0,), "The group that listens to each event, counted from 0 in name order.")
    channel: UIntArray = attribute((0,), "The channel that each event's echoes are filed under.")

    @model_validator(mode="after")
    def _check_events(self) -> Self:
        lengths = {name: len(getattr(self, name)) for name in _EVENT_ARRAYS}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise ValueError(f"the four arrays should have one entry for each event, but {listed}")
        if len(self.channel) > MAX_WAYS:
            raise ValueError(f"should have at most {MAX_WAYS} events, not {len(self.channel)}")
        if any(abs(time) >= 2**31 - 128 for time in self.eventTimeNs):
            raise ValueError("eventTimeNs should be within 2.147 s of zero, which is all that TimeOffsetNs can hold")
        return self


class InstanceSpellings:
    """A record of the first spelling of each instance name, since names that differ only in case are one."""

    _GROUPS: ClassVar[dict[str, str]] = {
        SensorMount.api_schema: "sensorMount",
        ReceiverGroup.api_schema: "rxGroup",
        FiringSequence.api_schema: "firingSeq",
    }

    def __init__(self) -> None:
        fields = AcousticConfig.model_fields
        self._first = {(group, name): name for group in self._GROUPS.values() for name in fields[group].default}

    def attribute(self, name: str, separator: str) -> str:
        """Respells the instance in an attribute's name, which is given without the model's prefix."""
        parts = name.split(separator)
        if len(parts) == 3:
            parts[1] = self._first.setdefault((parts[0], parts[1].lower()), parts[1])
        return separator.join(parts)

    def schema(self, applied: str) -> str:
        """Respells the instance in an entry of `apiSchemas`."""
        schema, _, instance = applied.partition(":")
        if schema not in self._GROUPS:
            return applied
        return f"{schema}:{self._first.setdefault((self._GROUPS[schema], instance.lower()), instance)}"


class AcousticConfig(OmniConfig):
    """The configuration of an ultrasonic sensor: its mounts, their firing, the signal and the detector."""

    api_schema: ClassVar[str] = "OmniSensorGenericAcousticWpmAPI"
    usd_prefix: ClassVar[str] = "omni:sensor:WpmAcoustic:"

    modelName: String = attribute("AcousticWPM", "A label, with no effect on the output.", scope="shared")
    frameRate: Ratio = attribute(
        (30.0, 1.0), "Firing cycles a second, as a fraction. Zero or less means 30.", unit="Hz", scope="shared"
    )

    azSpanDeg: Float = attribute(90.0, "Full width of the lobe traced around a mount's axis.", unit="deg", ge=0, le=360)
    elSpanDeg: Float = attribute(90.0, "Full height of that lobe.", unit="deg", ge=0, le=180)
    raysPerDeg: UInt = attribute(3, "Rays per degree along each axis of the lobe.", ge=1)
    traceTreeDepth: UInt = attribute(2, "The most surfaces that a path bounces off.", ge=1, le=16)

    membraneDiameter: Float = attribute(0.03, "The receiver's diameter. Echoes grow with its area.", unit="m", ge=0)
    centerFrequency: Float = attribute(
        51200.0,
        "The pulse's frequency. It sets the air's absorption, and the phase in interference mode.",
        unit="Hz",
        gt=0,
    )
    bandwidth: Float = attribute(
        3000.0, "The transducer's bandwidth. A narrower one rings longer after an echo.", unit="Hz", gt=0
    )
    pulseDuration: Float = attribute(
        0.0025, "Length of the pulse. Echoes grow in proportion, but do not widen.", unit="s", ge=0
    )
    pulsePower: Float = attribute(513.57, "Echoes grow in proportion to it." + _BASIC_ONLY, ge=0)
    sampleDuration: Float = attribute(0.0001024, "Time between samples." + _BASIC_ONLY, unit="s", ge=1e-7, le=1)

    closeRange: Float = attribute(
        1.4233605, "One-way range up to which echoes are boosted; 0 or less is off." + _BASIC_ONLY, unit="m"
    )
    closeRangeDecay: Float = attribute(1.2608873, "Where that boost begins to fade." + _BASIC_ONLY, unit="m")
    closeDirectAmpl: Float = attribute(
        12.655099, "The part of the boost that falls with range, for a mount's own pulse." + _BASIC_ONLY
    )
    closeDirectAmplBase: Float = attribute(
        1.3868006, "The constant part of the boost, for a mount's own pulse." + _BASIC_ONLY
    )
    closeIndirectAmpl: Float = attribute(
        17.638103, "The part of the boost that falls with range, for another mount's pulse." + _BASIC_ONLY
    )
    closeIndirectAmplBase: Float = attribute(
        1.1213053, "The constant part of the boost, for another mount's pulse." + _BASIC_ONLY
    )

    noiseMin: Float = attribute(0.3, "Lower end of the uniform noise added to every sample." + _BASIC_ONLY)
    noiseMax: Float = attribute(1.7, "Upper end of that noise." + _BASIC_ONLY)

    signalMode: Annotated[Literal["CHIRP", "AM"], BeforeValidator(_upper)] = attribute(
        "CHIRP", "`AM` raises echoes at close range and from 3 to 4.5 m. Either case is accepted."
    )
    enableInterference: Bool = attribute(False, "Whether the pulses of one sequence are summed with their phases.")
    gainCoeffs: FloatArray = attribute(
        (-0.1167095, 1.81197, -1.359988, 0.0, 0.5, 0.0, 0.0),
        "Gain as a polynomial of the one-way range in metres, constant term first." + _BASIC_ONLY,
    )
    directivityCoeffs: FloatArray = attribute(
        (0.711616, 0.2579289, -2.109056, 1.637317, -0.371015, 0.0, 0.0),
        "Power sent and heard, as a polynomial of the angle off the axis in radians, constant term first."
        + _BASIC_ONLY,
    )

    sensorMount: dict[str, SensorMount] = {"m001": SensorMount()}  # noqa: RUF012
    rxGroup: dict[str, ReceiverGroup] = {"g001": ReceiverGroup()}  # noqa: RUF012
    firingSeq: dict[str, FiringSequence] = {"seq001": FiringSequence()}  # noqa: RUF012

    air_temperature_c: Double = setting(
        air.REFERENCE_TEMPERATURE_C, "Sets the speed and the absorption of sound.", unit="degC", ge=-60, le=90
    )
    air_humidity_percent: Double = setting(
        air.REFERENCE_HUMIDITY_PERCENT,
        "Relative humidity, which affects the speed and the absorption of sound.",
        unit="%",
        ge=0,
        le=100,
    )
    blanking_m: Double = setting(
        RangeDetector.blanking_m, "A nearer obstacle is reported as too close." + _RANGE_ONLY, unit="m", ge=0
    )
    threshold_ranges_m: FloatArray = setting(
        RangeDetector.threshold_ranges_m, "Increasing ranges that define the threshold." + _RANGE_ONLY, unit="m"
    )
    threshold_levels: FloatArray = setting(
        RangeDetector.threshold_levels, "The amplitude that an echo has to exceed at each of them." + _RANGE_ONLY
    )
    no_echo: Literal["inf", "max_range"] = setting(
        "inf",
        "What Range reports when nothing is detected. Nav2 clears its costmap only on `max_range`, "
        "which also reports an obstacle that is too close as `min_range` instead of -inf.",
    )

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """Validates values by their flat names, ignoring the case of instance names."""
        spellings = InstanceSpellings()
        return super().from_flat({spellings.attribute(str(name), "."): value for name, value in values.items()})

    def lobe_shape(self) -> tuple[int, int]:
        """Returns how many rays wide and high a mount's lobe is."""
        return max(round(self.azSpanDeg * self.raysPerDeg), 1), max(round(self.elSpanDeg * self.raysPerDeg), 1)

    def channel_count(self) -> int:
        """Returns the number of distinct channels over all sequences."""
        return len({channel for sequence in self.firingSeq.values() for channel in sequence.channel})

    def detector(self) -> RangeDetector:
        """Builds the detector that these settings describe."""
        return RangeDetector.from_config(dict(self))

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if faults := [*self._size_faults(), *self._reference_faults(), *self._signal_faults()]:
            raise ValueError("; ".join(faults))
        return self

    def _size_faults(self) -> Iterator[str]:
        columns, rows = self.lobe_shape()
        if columns * rows > MAX_LOBE_RAYS:
            yield (
                f"raysPerDeg: with azSpanDeg and elSpanDeg it gives {columns} x {rows} rays, "
                f"and a lobe has at most {MAX_LOBE_RAYS:,}"
            )
        for name in ("sensorMount", "rxGroup", "firingSeq"):
            if (count := len(getattr(self, name))) > MAX_WAYS:
                yield f"{name}: should have at most {MAX_WAYS} instances, not {count}"
        mounts, channels = len(self.sensorMount), self.channel_count()
        if mounts * channels > MAX_WAYS:
            yield (
                f"sensorMount and firingSeq: {mounts} mounts on {channels} channels give {mounts * channels} "
                f"signal ways, and the most is {MAX_WAYS}"
            )

    def _reference_faults(self) -> Iterator[str]:
        mounts, channels = len(self.sensorMount), self.channel_count()
        if not channels:
            yield "firingSeq: at least one sequence should have an event"
        for name, group in self.rxGroup.items():
            if not any(index < mounts for index in group.receiverIndices):
                yield f"rxGroup.{name}.receiverIndices: should name at least one mount, from 0 to {mounts - 1}"
        for name, sequence in self.firingSeq.items():
            if (mount := max(sequence.txSensorId, default=0)) >= mounts:
                yield f"firingSeq.{name}.txSensorId: there is no mount {mount}; mounts count from 0 to {mounts - 1}"
            if sequence.channel and (channel := max(sequence.channel)) >= channels:
                yield (
                    f"firingSeq.{name}.channel: channels should count from 0 without gaps over all sequences, "
                    f"but {channel} is among only {channels} distinct ones"
                )

    def _signal_faults(self) -> Iterator[str]:
        for name in ("gainCoeffs", "directivityCoeffs"):
            count = len(getattr(self, name))
            if count > MAX_COEFFICIENTS:
                yield f"{name}: should have at most {MAX_COEFFICIENTS} coefficients, not {count}"
            elif not count and not self.enableInterference:
                yield f"{name}: basic mode needs at least one coefficient"
        try:
            self.detector()
        except ValueError as error:
            yield str(error)
