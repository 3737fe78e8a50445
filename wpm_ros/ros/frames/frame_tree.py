"""The TF frames of a scene's sensors and bodies, and their messages. It needs no node."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from geometry_msgs.msg import TransformStamped
from numpy.typing import ArrayLike

from wpm_ros.bodies import Body
from wpm_ros.bodies.driven_base import TICK_NS
from wpm_ros.bodies.robots import namespace_of, robot_of
from wpm_ros.core.rotations import Floats, quaternion_from_matrix, without_scale
from wpm_ros.core.topic_names import in_namespace
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.link_frames import named_link
from wpm_ros.ros.transport.naming import node_names, snake_case, tile_names, unique_names
from wpm_ros.ros.transport.topic_plan import topic_problems
from wpm_ros.scene.data import Problem
from wpm_ros.scene.motion import WORLD, Anchoring
from wpm_ros.sensors.base.ros.messages import set_header, set_xyz, set_xyzw
from wpm_ros.sensors.base.ros.output import SensorNames, StaticFrame
from wpm_ros.spawning.orders import MoveAlong, SetPose

TF_PERIOD_NS = TICK_NS
"""Moving frames are sampled at the multiples of this in scene time."""
_AHEAD_NS = 32 * TF_PERIOD_NS

_Key = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class PrimFrame:
    """The TF frame of a prim."""

    name: str
    node: int
    axes: Floats
    """The [3, 3] rotation from the frame to its node."""
    parent: "PrimFrame | None"
    """The frame above it, or None for the world."""
    moves: bool
    """Whether it moves relative to its parent."""
    body: Body | None


class FrameTree:
    """A frame for each body, each sensor tile, and each moving prim that carries one of those.

    Build it before `Engine.select`, so that names do not depend on the selection.
    Unless `live`, nothing will feed TF or `cmd_vel`, so the bodies that wait for those are ordinary frames.
    """

    def __init__(self, engine: Engine, world: str = "world", *, live: bool = False) -> None:
        self.world = world
        self.problems: list[Problem] = []
        self._motion = engine.motion
        self._ahead: dict[int, tuple[Anchoring | None, Floats, dict[int, _Key]]] = {}
        """By node, the keys that `_keys` has worked out, and the anchoring and the axes under which they hold."""
        self._hierarchy = engine.scene.hierarchy
        self._bodies = {body.path: body for body in engine.bodies}
        self._sensors = dict(engine.sensors)
        self._robots = engine.robots.definitions
        self._nodes = node_names(engine.definitions, self.problems, self._robots)
        self.problems += topic_problems(engine, self._nodes)
        self._outside = {
            path
            for path, body in self._bodies.items()
            if live and (body.config.follow_frame or body.config.cmd_vel_topic)
        }
        moved = self._outside | {path for path, body in self._bodies.items() if body.trajectory}
        placed = (event.action.path for event in engine.events if isinstance(event.action, SetPose | MoveAlong))
        moved |= {engine.names.get(name, name) for name in placed} & self._hierarchy.nodes.keys()
        self._moving = {*self._hierarchy.animations, *map(self._motion.node, moved)}
        self._simulated = set(engine.physics.world.bodies) if engine.physics.world else set()
        self._moving |= self._simulated
        links = (joint.child for robot in self._robots for joint in robot.joints)
        self.jointed = {link for link in links if self._motion.node(link) not in self._moving}
        """The links that only their joints move. Their TF comes from the joints' positions."""
        self._borrowed = self._named_links()
        """The link of each sensor that publishes in a link's frame, and so has none of its own."""

        axes = {path: body.axes for path, body in self._bodies.items()}
        for sensor in self._sensors.values():
            for tile in sensor.definition.tiles:
                axes[tile] = sensor.model.axes if sensor.model else axes.get(tile, np.eye(3))
        carriers = self._carriers(axes)
        self._tiles = {path: tile_names(sensor.definition) for path, sensor in self._sensors.items()}
        names = self._frame_names(carriers)

        self.frames: dict[str, PrimFrame] = {}
        """The frames by prim path, parents first."""
        parents: dict[int, PrimFrame] = {}
        for path in sorted(names, key=self._motion.node):
            node = self._motion.node(path)
            chain = self._up_to(node, parents)
            parent = parents.get(int(self._hierarchy.parents[chain[-1]]))
            moves = path in self.jointed or not self._moving.isdisjoint(chain)
            frame = PrimFrame(names[path], node, axes.get(path, np.eye(3)), parent, moves, self._bodies.get(path))
            self.frames[path] = frame
            if frame.body or path in carriers:
                parents[node] = frame
        self._carrying = {*self._bodies, *carriers}
        self._link_names = {names[path] for path in self._bodies if robot_of(self._robots, path)}

    def sensor_names(self, path: str) -> SensorNames:
        tiles = self._sensors[path].definition.tiles
        frames = tuple(self.frames[tile].name for tile in tiles)
        namespace = namespace_of(self._robots, path)
        return SensorNames(self._nodes[path], frames, tuple(self._tiles[path].values()), self.world, namespace)

    def owned(self, sensors: Iterable[str] | None = None, *, bodies: bool = True) -> list[PrimFrame]:
        """The frames to publish for `sensors` (by default all), and with `bodies` those that carry them.

        A followed frame is another's to publish, and a base's link comes from its own integration.
        Nor are the `jointed` links among them.
        """
        running = [self._sensors[path] for path in (self._sensors if sensors is None else sensors)]
        # A sensor that started out invalid has its axes only once an edit is accepted.
        axes = {tile: sensor.model.axes for sensor in running if sensor.model for tile in sensor.definition.tiles}
        paths = (axes.keys() | self._carrying if bodies else axes.keys() - self._carrying) - self._outside
        paths -= self.jointed | self._borrowed.keys()
        return [replace(frame, axes=axes.get(path, frame.axes)) for path, frame in self.frames.items() if path in paths]

    def is_simulated(self, frame: PrimFrame) -> bool:
        """Whether physics moves a frame, so that its link is known only once the engine has advanced."""
        return frame.node in self._simulated

    def extra_frames(self, extras: Iterable[StaticFrame]) -> list[StaticFrame]:
        """The sensors' further frames, each once, less those that are a robot's links."""
        return list({frame.child: frame for frame in extras if frame.child not in self._link_names}.values())

    def rest_link(self, frame: PrimFrame) -> Floats:
        """The [4, 4] transform from a frame to its parent, as it is authored."""
        link = without_scale(self._hierarchy.node_matrix(frame.node), frame.axes)
        if frame.parent:
            link = (
                np.linalg.inv(without_scale(self._hierarchy.node_matrix(frame.parent.node), frame.parent.axes)) @ link
            )
        return link

    def parent_name(self, frame: PrimFrame) -> str:
        return frame.parent.name if frame.parent else self.world

    def poses(self, frame: PrimFrame, times_ns: ArrayLike) -> Floats:
        """The [times, 4, 4] transforms from a frame to the world."""
        return self._motion.poses([frame.node], times_ns, frame.axes)[0]

    def static_frames(self, frames: Iterable[PrimFrame]) -> list[StaticFrame]:
        """The links of those `frames` that do not move."""
        fixed = [frame for frame in frames if not frame.moves]
        return [StaticFrame(self.parent_name(frame), frame.name, self._links(frame, [0])[0]) for frame in fixed]

    def transforms(
        self, frames: Iterable[PrimFrame], times_ns: Sequence[int], origin_ns: int = 0
    ) -> list[list[TransformStamped]]:
        """For each scene time, the links of those `frames` that move."""
        rows: list[list[TransformStamped]] = [[] for _ in times_ns]
        for frame in frames:
            if frame.moves and rows:
                parent = self.parent_name(frame)
                for row, time_ns, (position, rotation) in zip(rows, times_ns, self._keys(frame, times_ns), strict=True):
                    row.append(transform_message(time_ns + origin_ns, parent, frame.name, position, rotation))
        return rows

    def _keys(self, frame: PrimFrame, times_ns: Sequence[int]) -> list[_Key]:
        """The position and the quaternion of a frame's link at each time.

        Those that only animation decides are worked out for many ticks ahead, which costs little more than one does.
        """
        motion = self._motion
        anchoring, axes, ahead = self._ahead.get(frame.node, (None, None, {}))
        if anchoring is not motion.anchoring or axes is not frame.axes or not all(map(ahead.__contains__, times_ns)):
            anchoring = motion.anchoring
            is_known = motion.is_authored(frame.node)
            later_ns = range(times_ns[-1] + TF_PERIOD_NS, times_ns[-1] + _AHEAD_NS, TF_PERIOD_NS)
            wanted_ns = [*times_ns, *(later_ns if is_known else ())]
            links = self._links(frame, wanted_ns)
            keys = zip(links[:, :3, 3], quaternion_from_matrix(links[:, :3, :3]), strict=True)
            ahead = dict(zip(wanted_ns, keys, strict=True))
            self._ahead[frame.node] = anchoring if is_known else None, frame.axes, ahead
        return [ahead[time_ns] for time_ns in times_ns]

    def _links(self, frame: PrimFrame, times_ns: ArrayLike) -> Floats:
        poses = self.poses(frame, times_ns)
        return np.linalg.inv(self.poses(frame.parent, times_ns)) @ poses if frame.parent else poses

    def _up_to(self, node: int, stops: Collection[int]) -> list[int]:
        """The node and its ancestors, short of the first of `stops`."""
        chain = [node]
        while (parent := int(self._hierarchy.parents[chain[-1]])) != WORLD and parent not in stops:
            chain.append(parent)
        return chain

    def _carriers(self, paths: Iterable[str]) -> list[str]:
        """The nearest moving ancestor of each fixed prim, unless a body is nearer, so that mounts are static."""
        bodies = {self._motion.node(path) for path in self._bodies}
        moving_paths = {node: path for path, node in self._hierarchy.nodes.items() if node in self._moving}
        carriers: dict[str, None] = {}
        for path in paths:
            chain = self._up_to(self._motion.node(path), bodies)
            moving = next((node for node in chain if node in self._moving), chain[0])
            if moving != chain[0] and moving in moving_paths:
                carriers[moving_paths[moving]] = None
        return list(carriers)

    def _named_links(self) -> dict[str, str]:
        """The path of the link that each sensor names as its frame, for the sensors that name one."""
        links = {}
        for path, sensor in self._sensors.items() if self._robots else ():
            link = named_link(self._robots, self._bodies.values(), path, str(sensor.values()["frame_id"]))
            if link and path not in self._bodies:
                links[path] = link.path
        return links

    def _namespaced(self, names: Mapping[str, str]) -> dict[str, str]:
        return {path: in_namespace(namespace_of(self._robots, path), name) for path, name in names.items()}

    def _frame_names(self, carriers: Iterable[str]) -> dict[str, str]:
        """A distinct name for each prim. Chosen names come first, then the sensors', and then other prims'."""
        chosen: dict[str, str] = {}
        derived: dict[str, str] = {}
        for path, sensor in self._sensors.items():
            frame_id = sensor.model.config.frame_id if sensor.model else sensor.definition.values.get("frame_id")
            derived |= self._namespaced(self._tiles[path]) | {path: self._nodes[path]}
            if frame_id:
                chosen[path] = str(frame_id)
        for path, body in self._bodies.items():
            if name := chosen.get(path) or body.config.frame_id:
                chosen[path] = name
        followed = {path: body.config.follow_frame for path, body in self._bodies.items() if body.config.follow_frame}
        chosen = self._namespaced(chosen) | followed
        others = self._namespaced({path: snake_case(path.rpartition("/")[2]) for path in (*self._bodies, *carriers)})

        # Several prims may follow one frame, which is not ours to rename.
        names = {path: chosen[path].lstrip("/") for path in self._outside if self._bodies[path].config.follow_frame}
        taken = {self.world, *(body.config.odom_frame for body in self._bodies.values() if body.config.cmd_vel_topic)}
        for wanted in (chosen, derived, others):
            named = names.keys() | self._borrowed.keys()
            unnamed = {path: name.lstrip("/") for path, name in wanted.items() if path not in named}
            names |= unique_names(unnamed, taken | set(names.values()), self.problems)
        return names | {path: names[link] for path, link in self._borrowed.items()}


def transform_message(time_ns: int, parent: str, child: str, position: ArrayLike, xyzw: ArrayLike) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    set_header(message.header, time_ns, parent)
    set_xyz(message.transform.translation, position)
    set_xyzw(message.transform.rotation, xyzw)
    return message


def static_transform(frame: StaticFrame, time_ns: int = 0) -> TransformStamped:
    rotation = quaternion_from_matrix(frame.transform[:3, :3])
    return transform_message(time_ns, frame.parent, frame.child, frame.transform[:3, 3], rotation)
