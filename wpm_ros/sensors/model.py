"""What each kind of sensor provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.frame import Frame
from wpm_ros.rotations import CAMERA_FROM_SENSOR
from wpm_ros.scene import Problem, Scene
from wpm_ros.sensors.config import Config
from wpm_ros.sensors.timing import Timing

if TYPE_CHECKING:
    from wpm_ros.tracing.world import World

ConfigT = TypeVar("ConfigT", bound=Config)


@dataclass(frozen=True)
class Definition:
    """A sensor as the scene states it, before validation."""

    model: "type[Model[Any]]"
    path: str
    tiles: tuple[str, ...]
    """The prims that carry it: `path` first, and alone unless it is tiled."""
    values: Mapping[str, Any]
    """Authored attributes by flat name."""
    channel_lists: tuple[tuple[str, ...], ...] = ()
    """What each RenderVar asks for. An empty list, or none at all, means the default channels."""


@dataclass(frozen=True)
class Capture:
    """One piece of work for a model."""

    index: int
    start_ns: int
    end_ns: int
    """With `start_ns`, the window of the frame: a slice of the period if partial, one moment if instant."""
    period_start_ns: int
    period_end_ns: int
    random_key: int
    """32 bits from the seed, the prim path and `index`: the only source of randomness that a model may use."""
    for_ros: bool = False
    """Whether the frame only feeds ROS messages, so that a model may deliver them packed instead."""
    on_device: bool = False
    """Whether a lidar leaves its point channels where they were traced, as Warp arrays."""


class Model(ABC, Generic[ConfigT]):
    """One accepted configuration of one sensor, with its buffers. An edit builds a new one.

    The constructor raises ConfigError, before it allocates, for what cannot be run. It may be called
    while another thread traces. `trace` is called by one thread at a time, and keeps no state that
    reaches a later frame.
    """

    kind: ClassVar[str]
    config_type: ClassVar[type[Config]]
    uses_device: ClassVar[bool] = True
    """Whether `trace` casts rays or runs kernels. One that does not may run beside another sensor's."""
    edit_drops_capture: ClassVar[bool] = False
    """Whether an edit drops the capture in progress, which otherwise finishes on the old configuration."""

    def __init__(self, config: ConfigT, definition: Definition, world: "World") -> None:
        self.config = config
        self.definition = definition
        self.world = world
        self.nodes = [world.motion.node(path) for path in definition.tiles]
        self.axes = world.scene.stage_axes @ (CAMERA_FROM_SENSOR if config.axes == "camera" else np.eye(3))
        """Sensor frame to node."""
        self.warnings: list[str] = []
        """What the user should hear about this configuration, although it runs."""
        self.errors: list[str] = []
        """What is wrong with it, and was corrected so that it can run."""

    @classmethod
    @abstractmethod
    def discover(cls, scene: Scene, problems: list[Problem]) -> Iterator[Definition]:
        """The scene's sensors of this kind."""

    @classmethod
    def unconfigured_frame(cls, definition: Definition, capture: Capture) -> Frame | None:
        """What a sensor delivers, at 10 Hz, until a configuration is accepted."""
        return None

    @abstractmethod
    def timing(self) -> Timing: ...

    @abstractmethod
    def trace(self, capture: Capture) -> Frame: ...

    def poses(self, times_ns: ArrayLike) -> NDArray[np.float64]:
        """[tiles, times, 4, 4] rigid transforms from the sensor frame to the world."""
        return self.world.motion.poses(self.nodes, times_ns, self.axes)
