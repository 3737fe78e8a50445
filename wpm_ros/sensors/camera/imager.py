"""What the colour and the thermal camera share: a pinhole with a global shutter."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.sensors.camera.config import ImagerConfig
from wpm_ros.sensors.camera.kernels import BLOCK, Film, emit
from wpm_ros.sensors.camera.optics import read_pinhole
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer
from wpm_ros.tracing.types import Hit, Ray

if TYPE_CHECKING:
    from wpm_ros.tracing.world.world import World

ConfigT = TypeVar("ConfigT", bound=ImagerConfig)


class Imager(Model[ConfigT]):
    """A frame's param `camera_matrix` holds the intrinsics, for the optical frame."""

    binning: ClassVar[int] = 1
    """Declared pixels along each side of one in the image."""

    def __init__(self, config: ConfigT, definition: Definition, world: "World") -> None:
        super().__init__(config, definition, world)
        scene, size = world.scene, (config.width // self.binning, config.height // self.binning)
        prim = scene.prims[definition.path]
        self.pinhole = pinhole = read_pinhole(prim, scene.meters_per_unit, size, config.horizontal_fov, self.warnings)
        self._film = film = Film()
        film.width, film.height, film.center = pinhole.width, pinhole.height, wp.vec2(*pinhole.center)
        film.pixel_angle, (film.near, film.far) = 1 / pinhole.focal_length, pinhole.clipping_m
        self._tracer = Tracer(world, self.nodes, self.axes, config.ignore_prims)
        self._phase = Phase(-(-film.width // BLOCK) * -(-film.height // BLOCK) * BLOCK**2, self._record)

    @abstractmethod
    def record_shading(self, batch: Batch, rays: Any, hits: Any) -> None:
        """The launches that take the first hits to the images."""

    @abstractmethod
    def channels(self, random_key: int) -> dict[str, NDArray[Any]]:
        """Copies of the images, with their noise."""

    def timing(self) -> Timing:
        return Timing(self.config.rate_hz, instant=True)

    def trace(self, capture: Capture) -> Frame:
        self._tracer.prepare(capture.end_ns, capture.end_ns)
        self._tracer.run(self._phase)
        params, channels = {"camera_matrix": self.pinhole.matrix}, self.channels(capture.random_key)
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, params, channels)

    def _record(self, batch: Batch) -> None:
        rays, hits = batch.array(Ray), batch.array(Hit)
        batch.launch("emit", emit, batch.first, batch.count, batch.poses, self._film, rays)
        batch.intersect(rays, hits)
        self.record_shading(batch, rays, hits)
