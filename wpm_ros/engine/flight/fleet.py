"""All the vehicles of an engine, and the lockstep with their autopilots."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np

from wpm_ros.bodies.flight.pilot import Pilot
from wpm_ros.bodies.flight.reader import VehicleDefinition
from wpm_ros.bodies.flight.vectors import ZERO, Vector, add
from wpm_ros.bodies.flight.vehicle import Vehicle
from wpm_ros.bodies.flight.wind import gust
from wpm_ros.bodies.physics.source import Physics
from wpm_ros.bodies.physics.world import PhysicsWorld
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.errors import SceneError
from wpm_ros.core.frame import Frame
from wpm_ros.core.noise import named_key
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S
from wpm_ros.engine.flight.autopilot import Autopilot
from wpm_ros.engine.flight.instruments import IMU, Instruments
from wpm_ros.engine.sensor import Sensor
from wpm_ros.sensors.vehicle.flight_config import AutopilotSettings
from wpm_ros.sensors.vehicle.schemas import PX4_INPUTS
from wpm_ros.tracing.world.world import World

_log = logging.getLogger("wpm_ros")

TICK_NS = 4_000_000
_ARDUPILOT_TICK_NS = 2_000_000
"""ArduPilot's copter runs its loop at 400 Hz, and needs readings faster than that."""
_GLANCE_S = 0.02
"""The longest that one wait for an autopilot holds up its caller."""
_TURN_S = 0.05
"""Where ticks do not block, a step ends after this long, so that a slow autopilot cannot hold up the driver."""
_NOTICE_S = 2.0


class Fleet(MotionSource):
    """The fleet pushes the vehicles that physics moves, and holds physics back while an autopilot has not answered."""

    order = 2

    def __init__(self, definitions: Sequence[VehicleDefinition], world: World, physics: Physics) -> None:
        self._scene, self._motion = scene, motion = world.scene, world.motion
        self._environment = world.environment
        self._physics, self._world = physics, cast(PhysicsWorld, physics.world)
        self.seed = 0
        """The seed of the gusts from the next reset on."""
        physics.use_tick(TICK_NS)
        physics.reset(0)
        self.vehicles = {
            item.root: Vehicle(item, physics.body(item.airframe), scene, motion, self._wind_at) for item in definitions
        }
        """The vehicles by the paths of their roots."""
        self._autopilots: dict[Vehicle, Autopilot] = {}
        self._timeout_s: float | None = None
        self._waiting_since_s: float | None = None
        self._turn_ends_s: float | None = None
        self._has_warned = False
        self.is_behind = False
        """Whether the last step ended short of its time."""

    def connect(self, settings: AutopilotSettings, sensors: Mapping[str, Sensor], *, blocks: bool) -> None:
        """Opens the links to the autopilots that the settings ask for. It has to be followed by a reset.

        With `blocks`, a tick waits until the time-out. Otherwise it soon gives up, and the next step tries again.
        Raises SceneError if a link cannot be opened.
        """
        flown = [
            vehicle
            for vehicle in self.vehicles.values()
            if settings.autopilot != "none" and (vehicle.definition.has_px4 or settings.autopilot != "auto")
        ]
        if not flown:
            return
        self._timeout_s = settings.autopilot_timeout if blocks else None
        try:
            for instance, vehicle in enumerate(flown):
                instruments = Instruments(vehicle, _inputs(vehicle, sensors, settings), self._scene, self._motion)
                self._autopilots[vehicle] = Autopilot(vehicle, instruments, settings, instance)
        except BaseException:
            self.close()
            raise
        if settings.autopilot == "ardupilot":
            self._physics.use_tick(_ARDUPILOT_TICK_NS)
        self._world.gate = self._may_tick

    def owning(self, path: str) -> Vehicle | None:
        """Returns the vehicle that a path stands for: its airframe, or a prim above that and above no other."""
        found = [item for item in self.vehicles.values() if f"{item.definition.airframe}/".startswith(f"{path}/")]
        return found[0] if len(found) == 1 else None

    def find(self, path: str) -> Vehicle:
        """Returns the same as `owning`, or raises KeyError."""
        if vehicle := self.owning(path):
            return vehicle
        raise KeyError(f"{path} is not a vehicle; the vehicles are {', '.join(self.vehicles)}")

    def pilot(self, path: str) -> Pilot:
        """Returns what takes a vehicle's commands. Raises ValueError if an autopilot flies it."""
        vehicle = self.find(path)
        if autopilot := self._autopilots.get(vehicle):
            raise ValueError(f"{autopilot.link.autopilot} flies it; to command it yourself, set autopilot to 'none'")
        return vehicle.pilot

    def command(self, path: str, give: Callable[[Pilot], None]) -> None:
        """Has `give` command a vehicle's pilot. Its ValueError comes to name the vehicle."""
        try:
            give(self.pilot(path))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def rotor_frame(self, path: str) -> Frame:
        """Returns a vehicle's rotors at the latest tick."""
        vehicle = self.find(path)
        time_ns = vehicle.body.state.time_ns
        speeds = [rotor.speed for rotor in vehicle.rotors.values()]
        channels = {"control": np.array(vehicle.controls), "speed": np.array(speeds)}
        return Frame(vehicle.definition.root, 0, time_ns, time_ns, {"names": tuple(vehicle.rotors)}, channels)

    def waiting_for(self, patience_s: float = 0.0) -> str:
        """Says which autopilots have held time still for this long. The text is empty if none has."""
        if self._waiting_since_s is None or time.monotonic() - self._waiting_since_s < patience_s:
            return ""
        return "; ".join(item.waiting_for() for item in self._autopilots.values() if not item.link.is_answered)

    def complaints(self) -> list[str]:
        """Lists what has lately been wrong on the links."""
        return [text for autopilot in self._autopilots.values() for text in autopilot.link.complaints()]

    def advance(self, until_ns: int) -> None:
        """Raises TimeoutError if ticks block and one has given up. No capture is lost: the next step has them."""
        reached_ns, self._turn_ends_s = self._world.time_ns, None
        self.is_behind = bool(self._autopilots) and reached_ns < until_ns
        self.known_until_ns = reached_ns if self.is_behind else MAX_TIME_NS
        if self.is_behind and self._timeout_s is not None:
            advice = "to fly without an autopilot, set autopilot to 'none'"
            raise TimeoutError(f"stopped at {reached_ns / NS_PER_S:.3f} s: {self.waiting_for()}; {advice}")

    def reset(self, time_ns: int) -> None:
        del time_ns
        self._gust_key = named_key(self.seed, "wind")
        self.known_until_ns, self.is_behind, self._waiting_since_s = MAX_TIME_NS, False, None
        for vehicle in self.vehicles.values():
            vehicle.reset()
        for autopilot in self._autopilots.values():
            autopilot.restart()

    def close(self) -> None:
        """Closes the links, and stops the autopilots that were started here."""
        while self._autopilots:
            self._autopilots.popitem()[1].close()

    def _wind_at(self, time_ns: int) -> Vector:
        weather = self._environment.at(time_ns)
        gusting = (
            gust(self._gust_key, time_ns, weather.wind_gust, weather.wind_gust_time) if weather.wind_gust else ZERO
        )
        return add(weather.wind, gusting)

    def _may_tick(self) -> bool:
        """Sends each autopilot its readings, and says whether all have answered."""
        autopilots = self._autopilots.values()
        for autopilot in autopilots:
            autopilot.offer()
        started_s = time.monotonic()
        self._turn_ends_s = self._turn_ends_s or started_s + _TURN_S
        if self._timeout_s is None and started_s > self._turn_ends_s:
            return False
        # Every link is looked at, so that none is left unattended while another is silent.
        while [item for item in autopilots if not item.link.wait(_GLANCE_S)]:
            self._waiting_since_s = self._waiting_since_s or started_s
            if self._timeout_s is None or time.monotonic() - started_s >= self._timeout_s:
                return False
            if any(autopilot.has_ended() for autopilot in autopilots):
                return False
            if not self._has_warned and (reason := self.waiting_for(_NOTICE_S)):
                self._has_warned = True
                _log.warning("%s", reason)
        self._waiting_since_s, self._has_warned = None, False
        return True


def _inputs(vehicle: Vehicle, sensors: Mapping[str, Sensor], settings: AutopilotSettings) -> dict[str, Sensor]:
    """Returns the sensors that a vehicle's autopilot reads, by schema. Raises SceneError if one cannot run."""
    root, paths = vehicle.definition.root, vehicle.definition.inputs
    wanted = [IMU] if settings.autopilot == "ardupilot" else list(PX4_INPUTS.values())
    if IMU not in paths:
        raise SceneError(f"{root}: an autopilot needs a sensor with {IMU} on the vehicle")
    if missing := [schema for schema in wanted if schema not in paths]:
        _log.warning("%s has no sensor with %s, so PX4 may refuse to arm", root, " or ".join(missing))
    chosen = {schema: paths[schema] for schema in wanted if schema in paths}
    for path in chosen.values():
        if path not in sensors or sensors[path].model is None:
            raise SceneError(f"{root}: its autopilot reads {path}, which has an error")
        if sensors[path].values().get("min_open_sky"):
            _log.warning("%s: min_open_sky acts on its topic, and not on the autopilot's fix; use fixType", path)
    return {schema: sensors[path] for schema, path in chosen.items()}
