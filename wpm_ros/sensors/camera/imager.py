"""What the colour and the thermal camera share: a lens with a global shutter."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.housing import View
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.sensors.camera.config import ImagerConfig
from wpm_ros.sensors.camera.kernels import BLOCK, Film, emit
from wpm_ros.sensors.camera.lens_rays import LensRays
from wpm_ros.sensors.camera.optics import Optics, read_optics
from wpm_ros.sensors.camera.pixel_noise import PixelNoise
from wpm_ros.sensors.camera.stereo import own_matrices
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.weather.extinction import VISIBLE_M
from wpm_ros.tracing.world.world import World

if TYPE_CHECKING:
    from wpm_ros.sensors.camera.haze import Haze

ConfigT = TypeVar("ConfigT", bound=ImagerConfig)


class Imager(Model[ConfigT]):
    """The base of both cameras, which casts a ray through each pixel and leaves the shading to a subclass.

    A frame's params hold the calibration for the optical frame, under the names of a ROS camera_info file.
    """

    binning: ClassVar[int] = 1
    """How many declared pixels lie along each side of one pixel of the image."""
    wavelength_m: ClassVar[float] = VISIBLE_M
    """The wavelength at which the weather's extinction is taken."""

    def __init__(self, config: ConfigT, definition: Definition, world: World, responses: Mirror | None = None) -> None:
        """Prepares the rays. `responses` say which materials the camera sees through, if any."""
        super().__init__(config, definition, world)
        scene = world.scene
        prim = scene.prims[definition.path]
        size = config.width // self.binning, config.height // self.binning
        self.optics = read_optics(prim, scene.meters_per_unit, config, size, self.warnings)
        self.lens = self.optics.lens
        self.rectification, self.projection = own_matrices(self.lens)
        self._film = _film(self.optics)
        self._noise: PixelNoise | None = None
        self._lens_rays = None if self.lens.is_ideal else LensRays(world.device, self.lens, self._film)
        if self._lens_rays and not self.lens.is_fisheye and (blind := self._lens_rays.is_blind.mean()):
            self.warnings.append(f"the distortion folds back inside the image, so {blind:.1%} of it sees nothing")
        view = View(aims=self.optics.sample_directions(), start_m=self.optics.clipping_m[0], responses=responses)
        self._tracer = self.make_tracer(config.ignore_prims, view)
        blocks = math.ceil(self.lens.width / BLOCK) * math.ceil(self.lens.height / BLOCK)
        self._phase = self._clear_phase = Phase(blocks * BLOCK**2, self._record)
        self._hazy_phase = Phase(self._phase.items, self._record)
        self._haze: Haze | None = None

    @abstractmethod
    def record_shading(self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit]) -> None:
        """Records the launches that turn the first hits into the images."""

    def timing(self) -> Timing:
        return Timing(self.config.rate_hz, instant=True)

    def _begin(self, capture: Capture) -> None:
        """Poses the camera and the scene for a capture."""
        self._tracer.prepare(capture.end_ns, capture.end_ns)
        if self._noise:
            self._noise.set_key(capture.random_key)
        environment = self.world.environment
        weather = environment.during(capture.start_ns, capture.end_ns)
        self._phase = self._clear_phase if weather.is_clear and not environment.clouds else self._hazy_phase
        if self._phase is self._hazy_phase:
            from wpm_ros.sensors.camera.haze import Haze

            self._haze = self._haze or Haze(self.world, self.wavelength_m)
            self._haze.prepare(weather, capture.end_ns, self._tracer.origin)

    @property
    def haze(self) -> "Haze | None":
        """This is the haze of the current capture, or None in clear air."""
        return self._haze if self._phase is self._hazy_phase else None

    def _frame(self, capture: Capture, channels: dict[str, NDArray[Any]]) -> Frame:
        params = {
            "camera_matrix": self.lens.matrix,
            "distortion_model": self.lens.model,
            "distortion_coefficients": self.lens.distortion,
            "rectification_matrix": self.rectification.tolist(),
            "projection_matrix": self.projection.tolist(),
        }
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, params, channels)

    def _record_first_hits(self, batch: Batch) -> tuple[wp.array[Ray], wp.array[Hit]]:
        rays, hits = batch.array(Ray), batch.array(Hit)
        if self._lens_rays:
            self._lens_rays.record(batch, rays)
        else:
            batch.launch("emit", emit, batch.first, batch.count, batch.poses, self._film, rays)
        batch.intersect(rays, hits)
        return rays, hits

    def _record(self, batch: Batch) -> None:
        rays, hits = self._record_first_hits(batch)
        if self.haze:
            self.haze.record_measuring(batch, rays, hits)
        self.record_shading(batch, rays, hits)
        if self._noise:
            self._noise.record(batch)


def _film(optics: Optics) -> Film:
    film = Film()
    film.width, film.height = optics.lens.width, optics.lens.height
    film.center = wp.vec2(*optics.lens.center)
    film.pixel_angle = 1 / optics.lens.focal_lengths[0]
    film.near, film.far = optics.clipping_m
    return film
