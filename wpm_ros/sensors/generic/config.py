"""The attributes of `OmniSensorGenericWpmAPI`, and the rules that join its patterns."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from wpm_ros.attributes.fields import Bool, Float, String, StringArray, UInt, attribute, setting
from wpm_ros.sensors.base.scheduling import OmniConfig
from wpm_ros.sensors.generic import pattern_config as stored
from wpm_ros.sensors.generic.channels import CHANNELS, unknown_channel
from wpm_ros.sensors.generic.mapping import ReceiverMapping
from wpm_ros.sensors.generic.patterns import Free, Gaussian, Grid, Pattern, Role

MODEL_NAME = "GenericWpm"


class GenericConfig(OmniConfig):
    """The configuration of a generic sensor: its transmitters, rays and receivers, and how far paths are followed."""

    api_schema: ClassVar[str] = "OmniSensorGenericWpmAPI"
    usd_prefix: ClassVar[str] = "omni:sensor:GenericWpm:"

    modelName: String = attribute(MODEL_NAME, "Selects the model.", scope="shared", read_only=True)
    modelVendor: String = attribute("NVIDIA", "Has to stay as it is.", scope="shared")

    waveType: Literal["electroMagnetic", "mechanical"] = attribute(
        "electroMagnetic", "Light and radio waves, or sound in air. It does not convert the wavelength."
    )
    wavelengthNm: Float = attribute(
        903.0, "Chooses the materials' response: optical below 0.1 mm, and radio from there.", unit="nm", gt=0
    )
    bandwidthFactor: Float = attribute(
        0.15, "Relative width of the band over which optical spectra are averaged. Other waves ignore it.", ge=0
    )
    maxBounces: UInt = attribute(3, "The most hits along one emitted path.", ge=1, le=255)
    maxContributionRayDepth: UInt = attribute(
        1, "The most transmissive surfaces between a hit and a receiver. One more blocks it.", le=255
    )
    minHitDistanceM: Float = attribute(0.005, "Rays that leave a hit skip nearer surfaces.", unit="m", ge=0)
    minPrimaryHitDistanceM: Float = attribute(0.005, "Emitted rays skip nearer surfaces.", unit="m", ge=0)
    maxHitDistanceM: Float = attribute(1000.0, "How far each segment of an emitted path looks.", unit="m", gt=0)
    sourceDivergence: Float = attribute(
        0.001, "Beam divergence. It only sets `AccumBeamRangeDivergenceM`.", unit="rad", ge=0
    )
    contributionRayRxHitOffsetM: Float = attribute(
        0.05, "Surfaces this near a receiver, such as its housing, do not block it.", unit="m", ge=0
    )

    activeTxPatternIndex: UInt = attribute(0, "The transmitter pattern in use, and with it the ray pattern.")
    activeRxPatternIndex: UInt = attribute(0, "The receiver pattern in use.")
    activeMappingPageIndex: UInt = attribute(0, "The page of receiver groups in use. Only `map` uses it.")
    tx: stored.Transmitters = stored.Transmitters()
    rx: stored.Receivers = stored.Receivers()
    ray: stored.Rays = stored.Rays()
    freePatterns: stored.FreeFamily = stored.FreeFamily()
    gridPatterns: stored.GridFamily = stored.GridFamily()
    gaussianPatterns: stored.GaussianFamily = stored.GaussianFamily()
    txRxMappings: stored.Mappings = stored.Mappings()

    channels: StringArray = setting((), "The channels to deliver. Empty takes the RenderVar's, or the default twelve.")
    dense_layout: Bool = setting(
        False, "Whether the ROS message holds every slot, and not only the valid ones.", presentation=True
    )
    pattern_poses: Bool = setting(
        False, "Whether the ROS message holds the pose of each transmitter, receiver and ray.", presentation=True
    )

    def active(self, role: Role) -> Pattern:
        """Returns the selected pattern of a role."""
        index = self.activeRxPatternIndex if role == "rx" else self.activeTxPatternIndex
        if role == "ray":
            index = self.tx.rayPatternIndices[index]
        types = getattr(self, role).patternTypes
        # Each mention of a family in patternTypes takes that family's next row.
        row = types[:index].count(types[index])
        if types[index] == "free":
            return Free(getattr(self.freePatterns, role), row, index)
        if types[index] == "grid":
            return Grid(getattr(self.gridPatterns, role), row, index)
        return Gaussian(self.gaussianPatterns.ray, row, index)

    def mapping(self) -> ReceiverMapping:
        """Returns the mapping from the selected transmitters to the selected receivers."""
        return ReceiverMapping(
            self.active("tx"), self.active("rx"), self.tx, self.txRxMappings, self.activeMappingPageIndex
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_controls()
        for role in ("tx", "rx", "ray"):
            self._check_families(role)
        self._check_stored_transmitters()
        for name, role in (("activeTxPatternIndex", "tx"), ("activeRxPatternIndex", "rx")):
            index, count = getattr(self, name), len(getattr(self, role).patternTypes)
            if index >= count:
                raise ValueError(f"{name}: should be below the {count} patterns of {role}.patternTypes, not {index}")
        self.mapping().check()
        return self

    def _check_controls(self) -> None:
        for name, required in (("modelName", MODEL_NAME), ("modelVendor", "NVIDIA")):
            if getattr(self, name) != required:
                raise ValueError(f"{name}: should be {required!r}, not {getattr(self, name)!r}")
        for name in ("minHitDistanceM", "minPrimaryHitDistanceM"):
            if self.maxHitDistanceM <= getattr(self, name):
                raise ValueError(
                    f"maxHitDistanceM: should exceed {name} ({getattr(self, name):g}), not {self.maxHitDistanceM:g}"
                )
        for name in self.channels:
            if name not in CHANNELS:
                raise ValueError(f"channels: {unknown_channel(name)}")

    def _check_families(self, role: str) -> None:
        types = getattr(self, role).patternTypes
        if not types:
            raise ValueError(f"{role}.patternTypes: should name at least one pattern")
        for family, counted_by in (("free", "numElementsPerPattern"), ("grid", "modes"), ("gaussian", "numElements")):
            patterns = getattr(getattr(self, f"{family}Patterns"), role, None)
            if patterns and patterns.count != types.count(family):
                raise ValueError(
                    f"{family}Patterns.{role}.{counted_by}: should have one entry for each {family!r} in "
                    f"{role}.patternTypes ({types.count(family)}), not {patterns.count}"
                )

    def _check_stored_transmitters(self) -> None:
        tx, rays = self.tx, len(self.ray.patternTypes)
        rule = f"below the {rays} patterns of ray.patternTypes"
        stored.refuse_any("tx.rayPatternIndices", np.array(tx.rayPatternIndices) >= rays, tx.rayPatternIndices, rule)
        blooms = np.array([tx.bloom(pattern) for pattern in range(len(tx.patternTypes))])
        is_free = np.array(tx.patternTypes) == "free"
        stored.refuse_any("tx.mappingBloomFactors", is_free & (blooms > 0), blooms, "0 for a pattern that is no grid")
        if "map" in tx.mappingModes:
            if not self.txRxMappings.numRxGroupsPerPages:
                raise ValueError("txRxMappings.numRxGroupsPerPages: should have a page, since tx.mappingModes has map")
            groups, most = np.array(tx.mappingTargetRxGroups), max(self.txRxMappings.numRxGroupsPerPages)
            is_wrong = (np.array(tx.mappingModes) == "map") & (groups >= most)
            stored.refuse_any("tx.mappingTargetRxGroups", is_wrong, groups, f"below the largest page's {most} groups")
