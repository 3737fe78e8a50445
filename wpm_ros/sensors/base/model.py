"""The model: one accepted configuration of a sensor, which turns captures into frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from numpy.typing import ArrayLike

from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats, sensor_axes
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.config import SensorConfig
from wpm_ros.sensors.base.housing import View, find_surroundings
from wpm_ros.tracing.pipeline.tracer import Tracer, hidden_instances
from wpm_ros.tracing.world.world import World

ConfigT = TypeVar("ConfigT", bound=SensorConfig)


@dataclass(frozen=True)
class Definition:
    """A definition is a sensor as the scene states it, before validation."""

    path: str
    tiles: tuple[str, ...]
    """The prims that carry it: `path` first, and alone unless it is tiled."""
    values: Mapping[str, Any]
    """Authored attributes by flat name."""
    channel_lists: tuple[tuple[str, ...], ...] = ()
    """What each RenderVar asks for. An empty list, or none at all, means the default channels."""


@dataclass(frozen=True)
class Capture:
    """A capture is one piece of work for a model: a scan, an image or a sample."""

    index: int
    start_ns: int
    end_ns: int
    """With `start_ns`, the window of the frame: a slice of the period if partial, one moment if instant."""
    period_start_ns: int
    period_end_ns: int
    random_key: int
    """32 bits from the seed, the prim path and `index`. A model may use no randomness but its two keys."""
    sensor_key: int = 0
    """32 bits from the seed and the prim path alone, for errors that last longer than a capture."""


Trace = Callable[[Capture], Frame]
"""A way to make a capture's frame: `Model.trace`, or that of a consumer which wants another encoding."""


class Model(ABC, Generic[ConfigT]):
    """A model is one accepted configuration of one sensor, with its buffers. An edit builds a new one.

    The constructor raises ConfigError, before it allocates, for what cannot be run. It may be called
    while another thread traces. `trace` is called by one thread at a time, and keeps no state that
    reaches a later frame.
    """

    uses_device: bool = True
    """Whether `trace` casts rays or runs kernels. One that does not may run beside another sensor's."""
    edit_drops_capture: ClassVar[bool] = False
    """Whether an edit drops the capture in progress, which otherwise finishes on the old configuration."""

    def __init__(self, config: ConfigT, definition: Definition, world: World) -> None:
        self.config = config
        self.definition = definition
        self.world = world
        self.nodes = [world.motion.node(path) for path in definition.tiles]
        self.axes = sensor_axes(world.scene.stage_axes, config.axes)
        """The [3, 3] rotation from the sensor's frame to its node."""
        self.notes: list[str] = []
        """What was done for the user in order to run this configuration as it was meant."""
        self.impairment = ""
        """A warning that the readings are of little use, which the driver's diagnostics keep showing."""
        self.warnings: list[str] = []
        """What the user should hear about this configuration, although it runs."""
        self.errors: list[str] = []
        """What is wrong with it, and was corrected so that it can run."""
        self.own_rows: list[int] = []
        """The instances of the sensor's housing and of the nearby parts of its robot, which `make_tracer` finds."""

    @classmethod
    def unconfigured_frame(cls, definition: Definition, capture: Capture) -> Frame | None:
        """Returns what a sensor delivers, at 10 Hz, until a configuration is accepted."""
        return None

    @abstractmethod
    def timing(self) -> Timing:
        """Returns when this configuration's captures happen."""

    @abstractmethod
    def trace(self, capture: Capture) -> Frame:
        """Returns the capture's frame, with NumPy arrays as its channels."""

    def trace_on_device(self, capture: Capture) -> Frame:
        """Returns the capture's frame, with its large channels left on the device if the model is able to."""
        return self.trace(capture)

    def make_tracer(self, ignore_prims: Sequence[str], view: View | None = None) -> Tracer:
        """Makes the tracer of a ray sensor, whose rays pass through `ignore_prims` and through its own housing.

        It notes the housing, and sets `impairment` if the sensor's robot still blocks most of `view`.
        """
        scene = self.world.scene
        ignored = hidden_instances(self.world, ignore_prims)
        surroundings = find_surroundings(scene, self.nodes, self.axes, view or View(), ignored)
        if surroundings.housings:
            self.notes.append(surroundings.note(scene))
        self.impairment = self.impairment or surroundings.impairment(scene)
        self.own_rows = sorted(surroundings.housings | surroundings.robot)
        self.warnings += self.world.painting("cutout").warnings
        return Tracer(self.world, self.nodes, self.axes, ignore_prims, sorted(surroundings.housings))

    def poses(self, times_ns: ArrayLike) -> Floats:
        """Returns the [tiles, times, 4, 4] rigid transforms from the sensor's frame to the world."""
        return self.world.motion.poses(self.nodes, times_ns, self.axes)
