"""Offers the standard services, under the names that the standard's tools look for."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from simulation_interfaces import srv
from simulation_interfaces.msg import SimulatorFeatures

from wpm_ros.engine.parts import BUILT_IN
from wpm_ros.ros.driver.clocks import FollowedClock, PublishedClock
from wpm_ros.ros.driver.editor import Editor
from wpm_ros.ros.driver.standard.entities import SPAWN_FORMATS, Entities
from wpm_ros.ros.driver.standard.results import answer
from wpm_ros.ros.driver.standard.time_control import STEP_NS, TimeControl

_FEATURES = (
    *("SPAWNING", "DELETING", "SPAWNING_RESOURCE_STRING", "SPAWNING_ENTITIES"),
    *("ENTITY_STATE_GETTING", "ENTITY_STATE_SETTING", "SIMULATION_STATE_GETTING"),
)
_CLOCK_FEATURES = (
    *("SIMULATION_RESET", "SIMULATION_STATE_SETTING", "SIMULATION_STATE_PAUSE"),
    *("STEP_SIMULATION_SINGLE", "STEP_SIMULATION_MULTIPLE"),
)


def serve_standard(
    node: Node, editor: Editor, clock: PublishedClock | FollowedClock, world_frame: str, cleanup: ExitStack
) -> None:
    """Offers the services in the node's namespace."""
    time, entities = TimeControl(clock, editor.timeline), Entities(editor, world_frame)
    cleanup.callback(entities.close)
    # A step has a group of its own, so that the others can cut it short.
    stepping, others = MutuallyExclusiveCallbackGroup(), MutuallyExclusiveCallbackGroup()
    for name, service_type, handle in (
        ("get_simulation_state", srv.GetSimulationState, time.get_state),
        ("set_simulation_state", srv.SetSimulationState, time.set_state),
        ("step_simulation", srv.StepSimulation, time.step),
        ("reset_simulation", srv.ResetSimulation, time.reset),
        ("get_entities", srv.GetEntities, entities.list_names),
        ("get_entity_state", srv.GetEntityState, entities.get_state),
        ("get_entities_states", srv.GetEntitiesStates, entities.get_states),
        ("set_entity_state", srv.SetEntityState, entities.set_state),
        ("spawn_entity", srv.SpawnEntity, entities.spawn),
        ("spawn_entities", srv.SpawnEntities, entities.spawn_many),
        ("delete_entity", srv.DeleteEntity, entities.delete),
    ):
        group = stepping if service_type is srv.StepSimulation else others
        node.create_service(service_type, name, partial(answer, handle), callback_group=group)
    names = _FEATURES + (_CLOCK_FEATURES if time.own_clock else ())
    node.create_service(srv.GetSimulatorFeatures, "get_simulator_features", partial(_features, names))


def _features(names: tuple[str, ...], _: Any, response: Any) -> Any:
    response.features = SimulatorFeatures(
        features=sorted(getattr(SimulatorFeatures, name) for name in names),
        spawn_formats=list(SPAWN_FORMATS),
        custom_info=f"wpm_ros. A step is {STEP_NS / 1e6:g} ms. A uri may also be {', '.join(BUILT_IN)}.",
    )
    return response
