"""What the colour and the thermal camera share: a pinhole with a global shutter."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, TypeVar

import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.housing import View
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.sensors.camera.config import ImagerConfig
from wpm_ros.sensors.camera.kernels import BLOCK, Film, emit
from wpm_ros.sensors.camera.optics import Pinhole, read_pinhole
from wpm_ros.sensors.camera.pixel_noise import PixelNoise
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.world.world import World

ConfigT = TypeVar("ConfigT", bound=ImagerConfig)


class Imager(Model[ConfigT]):
    """The base of both cameras, which casts a ray through each pixel and leaves the shading to a subclass.

    A frame's param `camera_matrix` holds the intrinsics, for the optical frame.
    """

    binning: ClassVar[int] = 1
    """How many declared pixels lie along each side of one pixel of the image."""

    def __init__(self, config: ConfigT, definition: Definition, world: World, responses: Mirror | None = None) -> None:
        """Prepares the rays. `responses` say which materials the camera sees through, if any."""
        super().__init__(config, definition, world)
        scene = world.scene
        prim = scene.prims[definition.path]
        size = config.width // self.binning, config.height // self.binning
        self.pinhole = read_pinhole(prim, scene.meters_per_unit, size, config.horizontal_fov, self.warnings)
        self._film = _film(self.pinhole)
        self._noise: PixelNoise | None = None
        view = View(aims=self.pinhole.sample_directions(), start_m=self.pinhole.clipping_m[0], responses=responses)
        self._tracer = self.make_tracer(config.ignore_prims, view)
        blocks = math.ceil(self.pinhole.width / BLOCK) * math.ceil(self.pinhole.height / BLOCK)
        self._phase = Phase(blocks * BLOCK**2, self._record)

    @abstractmethod
    def record_shading(self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit]) -> None:
        """Records the launches that turn the first hits into the images."""

    @abstractmethod
    def channels(self) -> dict[str, NDArray[Any]]:
        """Returns copies of the images, with their noise."""

    def timing(self) -> Timing:
        return Timing(self.config.rate_hz, instant=True)

    def trace(self, capture: Capture) -> Frame:
        self._tracer.prepare(capture.end_ns, capture.end_ns)
        if self._noise:
            self._noise.set_key(capture.random_key)
        self._tracer.run(self._phase)
        params, channels = {"camera_matrix": self.pinhole.matrix}, self.channels()
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, params, channels)

    def _record(self, batch: Batch) -> None:
        rays, hits = batch.array(Ray), batch.array(Hit)
        batch.launch("emit", emit, batch.first, batch.count, batch.poses, self._film, rays)
        batch.intersect(rays, hits)
        self.record_shading(batch, rays, hits)
        if self._noise:
            self._noise.record(batch)


def _film(pinhole: Pinhole) -> Film:
    film = Film()
    film.width, film.height = pinhole.width, pinhole.height
    film.center = wp.vec2(*pinhole.center)
    film.pixel_angle = 1 / pinhole.focal_length
    film.near, film.far = pinhole.clipping_m
    return film
