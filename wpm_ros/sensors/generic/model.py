"""The generic wave model: raw paths between any transmitters and receivers."""

import math
from collections.abc import Mapping
from typing import Any, cast, get_args

import numpy as np
import warp as wp

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import matrix_from_quaternion, rigid_transform
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.housing import View, sample_rows
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.sensors.generic import kernels, params
from wpm_ros.sensors.generic.channels import AXES, CHANNELS, select_channels
from wpm_ros.sensors.generic.config import GenericConfig
from wpm_ros.sensors.generic.patterns import Elements, Role
from wpm_ros.tracing.device import Mirror, struct_rows
from wpm_ros.tracing.materials.responses import Wave
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.weather.air import speed_of_sound
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.weather.extinction import wave_extinction
from wpm_ros.tracing.world.world import World

MAX_SLOTS = 4_194_304
_CHUNK_SLOTS = 32_768
_CHUNK_RAYS = 4096
_MOST_CHECKED_TRANSMITTERS = 16
"""How many transmitters are checked for a housing around them."""
_WIDEST_DIVERGENCE_RAD = 1.57
"""Just short of a right angle, where the tangent changes sign."""


class GenericModel(Model[GenericConfig]):
    """A sensor that traces paths from its transmitters to its receivers, and delivers each in a slot."""

    def __init__(self, config: GenericConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        self.shape = params.slot_shape(config, len(self.nodes))
        """The lengths of the slots' five axes."""
        self._check_size()
        self.channels = select_channels([config.channels] if config.channels else definition.channel_lists)
        self._origin = Mirror(world.device, wp.vec3d, len(self.nodes))
        self._extinction = Mirror(world.device, float, 1)
        elements: dict[str, Elements] = {role: config.active(role).elements() for role in get_args(Role)}
        self._params = params.layout_params(config, len(self.nodes), elements)
        self._setup = self._build_setup(elements)
        self.tracer = self.make_tracer(config.ignore_prims, self._view(elements))

        self._slots, self._outputs = kernels.Slots(), {}
        for name in self.channels:
            field = CHANNELS[name].field
            dtype = cast(Any, kernels.Slots).vars[field].type.dtype
            self._outputs[name] = Mirror(world.device, dtype, math.prod(self.shape))
            setattr(self._slots, field, self._outputs[name].array)
        self._slots_per_ray = math.prod(self.shape[3:])
        chunk = min(max(_CHUNK_SLOTS // self._slots_per_ray, 1), _CHUNK_RAYS)
        self._phase = Phase(math.prod(self.shape[:3]), self._record, chunk)
        if config.waveType == "mechanical" and config.wavelengthNm < 1e5:
            self.warnings.append(
                f"wavelengthNm is {config.wavelengthNm:g}, which is not sound in air; 6700000 is about 51 kHz"
            )

    @classmethod
    def unconfigured_frame(cls, definition: Definition, capture: Capture) -> Frame:
        values = dict.fromkeys((*params.COUNTS, *params.HINTS), 0) | params.time_params(capture)
        arrays = {name: CHANNELS[name].zeros(0) for name in select_channels(definition.channel_lists)}
        return Frame(definition.path, capture.index, capture.start_ns, capture.end_ns, values, arrays)

    def timing(self) -> Timing:
        return self.config.timing()

    def trace(self, capture: Capture) -> Frame:
        tracer = self.tracer
        tracer.prepare(capture.start_ns, capture.end_ns)
        self._origin.host[:] = tracer.origins
        self._origin.push()
        air_params = self._apply_weather(self.world.environment.during(capture.start_ns, capture.end_ns))
        for output in self._outputs.values():
            output.array.zero_()
        tracer.run_tiles(self._phase, math.prod(self.shape[1:3]))
        arrays = {name: output.pull().copy() for name, output in self._outputs.items()}
        values = self._params | air_params | params.time_params(capture) | params.pose_params(tracer.end_poses)
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, values, arrays)

    def _apply_weather(self, weather: WeatherConfig) -> dict[str, Any]:
        """Sets the extinction for the next capture, and returns the params that the weather changes."""
        if self.config.waveType == "mechanical":
            return {"wave_speed_mps": speed_of_sound(weather.air_temperature_c, weather.air_humidity_percent)}
        extinction = np.float32(wave_extinction(weather, self.config.wavelengthNm / 1e9))
        if extinction != self._extinction.host[0]:
            self._extinction.write(0, np.array([extinction]))
        return {}

    def _check_size(self) -> None:
        if (slots := math.prod(self.shape)) > MAX_SLOTS:
            product = " x ".join(f"{name} {length}" for name, length in zip(AXES, self.shape, strict=True))
            raise ConfigError(f"maxContributions: {product} is {slots:,} slots, and should be at most {MAX_SLOTS:,}")
        if (receivers := self.config.active("rx").count) > MAX_SLOTS:
            raise ConfigError(f"activeRxPatternIndex: should have at most {MAX_SLOTS:,} receivers, not {receivers:,}")

    def _build_setup(self, elements: Mapping[str, Elements]) -> kernels.Setup:
        config, device, tables = self.config, self.world.device, self.world.tables
        is_sound = config.waveType == "mechanical"
        wave = Wave("mechanical" if is_sound else "electromagnetic", config.wavelengthNm / 1e9, config.bandwidthFactor)
        setup = kernels.Setup()
        self._responses = tables.responses(wave, table_path=config.material_table)
        setup.responses, setup.material_ids = self._responses.array, tables.material_ids.array
        setup.transmitters = self._upload(elements["tx"])
        setup.bundle = self._upload(elements["ray"])
        setup.receivers = self._upload(elements["rx"])
        setup.groups = wp.array(self._params["receivers"].flatten(), int, device=device)
        setup.origin = self._origin.array
        setup.extinction = self._extinction.array
        setup.bounces, setup.group_size = self.shape[3:]
        setup.primary_near, setup.near = config.minPrimaryHitDistanceM, config.minHitDistanceM
        setup.far, setup.clearance = config.maxHitDistanceM, config.contributionRayRxHitOffsetM
        setup.spread = math.tan(min(config.sourceDivergence, _WIDEST_DIVERGENCE_RAD))
        return setup

    def _view(self, elements: Mapping[str, Elements]) -> View:
        """Returns a sample of the transmitters and of their rays."""
        transmitters, rays = elements["tx"], elements["ray"]
        chosen = sample_rows(len(transmitters.positions))
        chosen = chosen[:: math.ceil(len(chosen) / _MOST_CHECKED_TRANSMITTERS)]
        return View(
            aims=matrix_from_quaternion(rays.orientations[sample_rows(len(rays.orientations))])[..., 0],
            mounts=rigid_transform(
                transmitters.positions[chosen], matrix_from_quaternion(transmitters.orientations[chosen])
            ),
            start_m=self.config.minPrimaryHitDistanceM,
            responses=self._responses,
        )

    def _upload(self, elements: Elements) -> wp.array[kernels.Element]:
        rows = struct_rows(kernels.Element, len(elements.offsets_ns))
        rows["pose"], rows["offset_ns"] = elements.poses(), elements.offsets_ns
        return wp.array(rows, kernels.Element, device=self.world.device)

    def _record(self, batch: Batch) -> None:
        setup, view, poses = self._setup, batch.view, batch.poses
        rays, hits, chains = batch.array(Ray), batch.array(Hit), batch.array(kernels.Chain)
        vertices = batch.array(kernels.Vertex, (self.config.maxBounces, batch.size))
        batch.launch("emit", kernels.emit, batch.first, batch.count, poses, setup, rays, chains)
        count = batch.count
        for _ in range(self.config.maxBounces):
            next_count = batch.counter()
            batch.intersect(rays, hits, count)
            batch.launch(
                "scatter", kernels.follow, count, view, setup, hits, rays, chains, vertices, next_count, count=count
            )
            count = next_count

        capacity, line_count = batch.size * self._slots_per_ray, batch.counter()
        lines, line_hits = batch.array(Ray, capacity), batch.array(Hit, capacity)
        powers, places = batch.array(float, capacity), batch.array(wp.vec3i, capacity)
        paths = setup, chains, vertices
        batch.launch_fixed("connect", kernels.aim, capacity, batch.count, *paths, line_count, lines, powers, places)
        batch.connect(lines, line_hits, powers, setup.responses, self.config.maxContributionRayDepth, line_count)
        arguments = batch.first, line_count, view, poses, *paths, powers, places, self._slots
        batch.launch("pack", kernels.pack, *arguments, count=line_count, threads=capacity)
