"""A multirotor in flight."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from wpm_ros.bodies.flight.masses import prim_mass, rotor_mount
from wpm_ros.bodies.flight.pilot import Pilot
from wpm_ros.bodies.flight.reader import VehicleDefinition
from wpm_ros.bodies.flight.rotors import Rotor
from wpm_ros.bodies.flight.state import State
from wpm_ros.bodies.flight.vectors import ZERO, Vector, add, cross, rotate, scaled, subtract, unrotate
from wpm_ros.bodies.physics.body import BodyState, SimulatedBody
from wpm_ros.bodies.physics.surfaces import Surfaces
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import quaternion_from_matrix, quaternion_product
from wpm_ros.core.suggest import suggest
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.sensors.vehicle.flight_config import VehicleConfig

_AIR_KG_M3 = 1.225
_HARD_LANDING_MPS = 2.5
"""A touchdown that is faster than this is a collision."""


class Vehicle:
    """A vehicle is one rigid body, which holds its rotors' mass, and which those rotors and the air push."""

    def __init__(
        self,
        definition: VehicleDefinition,
        body: SimulatedBody,
        scene: Scene,
        motion: Motion,
        wind_at: Callable[[int], Vector],
    ) -> None:
        self.definition = definition
        self.config = definition.config
        self.body = body
        self.mass = prim_mass(body, scene.stage_axes)
        self.autopilot_controls: Callable[[], Sequence[float]] | None = None
        """What gives the control of each channel in place of the pilot."""
        self._wind_at = wind_at
        self._to_node = tuple(quaternion_from_matrix(scene.stage_axes).tolist())
        surfaces = Surfaces(scene)
        self._mounts = {
            rotor.name: rotor_mount(scene, motion, surfaces, body.node, rotor) for rotor in definition.rotors
        }
        body.forces = self._forces
        body.up = rotate(self._to_node, (0.0, 0.0, -1.0))
        body.reports_contacts = True
        body.hard_landing_mps = _HARD_LANDING_MPS
        self.reset()

    def reset(self) -> None:
        """Stops the rotors, and forgets every command. Edits stay."""
        authored = self.definition.config.rotor
        self.rotors = {name: Rotor(mount, authored[name], self.mass.center) for name, mount in self._mounts.items()}
        self.pilot = Pilot(self.mass, list(self.rotors.values()))
        self.controls = [0.0] * len(self.rotors)
        """Each rotor's control during the last tick."""

    def edit(self, changes: Mapping[str, Any]) -> None:
        """Applies all of `changes` from the next tick on, or raises ConfigError and applies none."""
        current = self.config.flat()
        for name in changes:
            if name not in current:
                raise ConfigError(f"{name}: no such attribute{suggest(name, current)}")
        config = VehicleConfig.from_flat({**current, **changes})
        if config.route and self.pilot.fault and "route" in changes:
            raise ConfigError(f"route: {self.pilot.fault}")
        self.config = config

    def state(self) -> State:
        """Returns the airframe's motion at the latest tick."""
        time_ns, (x, y, z), rotation, velocity, spin = self.body.state
        rates = unrotate(self._to_node, spin)
        rotation = quaternion_product(rotation, self._to_node)
        at_center = add(unrotate(self._to_node, velocity), cross(rates, self.mass.center))
        return State(time_ns, (x, y, z), rotation, rotate(rotation, at_center), rates, self.body.rests_on_shape)

    def _forces(self, _: BodyState, tick_ns: int) -> tuple[Vector, Vector]:
        state, config = self.state(), self.config
        for name, rotor in self.rotors.items():
            rotor.config = config.rotor[name]
        if self.autopilot_controls:
            channels = self.autopilot_controls()
            self.controls = [channels[rotor.config.channel] for rotor in self.rotors.values()]
        else:
            self.controls = self.pilot.controls(state, config, tick_ns)

        tick_s = tick_ns / NS_PER_S
        airspeed = unrotate(state.rotation, subtract(state.velocity, self._wind_at(state.time_ns)))
        drag_kg_s = _AIR_KG_M3 / 2 * config.drag_area * math.hypot(*airspeed)
        # Drag can at most stop the vehicle within one tick.
        force, torque = scaled(airspeed, -min(drag_kg_s, self.mass.total_kg / tick_s)), ZERO
        for rotor, control in zip(self.rotors.values(), self.controls, strict=True):
            push, twist = rotor.step(control, airspeed, state.rates, tick_s)
            force, torque = add(force, push), add(torque, twist)
        return rotate(self._to_node, force), rotate(self._to_node, torque)
