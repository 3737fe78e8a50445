"""The standard services that list, read, place, spawn and delete entities."""

import hashlib
import itertools
import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import numpy as np
from geometry_msgs.msg import Accel, Twist
from simulation_interfaces.msg import Bounds, EntityState, Result, SpawnResult
from simulation_interfaces.srv import SetEntityState, SpawnEntities

from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import rotation_vector_between
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.controls import checked_pose
from wpm_ros.engine.parts import BUILT_IN
from wpm_ros.engine.scenario import NameTakenError
from wpm_ros.ros.driver.edit_services import absolute_source, plain_pose
from wpm_ros.ros.driver.editor import Editor
from wpm_ros.ros.driver.standard.results import RefusalError, answer, unsupported
from wpm_ros.scene.edits import spawned_path
from wpm_ros.scene.nodes import WORLD
from wpm_ros.sensors.base.ros.messages import header, pose_from_matrix, vector3
from wpm_ros.spawning.orders import Remove, SetPose, Spawn

SPAWN_FORMATS = (
    *("usd", "usda", "usdc", "usdz", "sdf", "world", "urdf", "xacro", "xml"),
    *("dae", "stl", "obj", "gltf", "glb", "ply", "yaml", "yml"),
)

_DIFFERENCE_NS = 10_000_000
"""Velocity and acceleration come from three poses that are this far apart."""


class Entities:
    """These handlers treat as entities the spawned objects, the bodies, and the prims at the top of the scene.

    A request may also give any prim's path.
    """

    def __init__(self, editor: Editor, world_frame: str) -> None:
        self._editor, self._engine, self._world_frame = editor, editor.engine, world_frame
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def close(self) -> None:
        """Deletes the files of the resources that came as text."""
        if self._folder:
            self._folder.cleanup()

    def list_names(self, request: Any, response: Any) -> None:
        with self._editor.timeline.lock:
            response.entities = list(self._filtered(request.filters))

    def get_state(self, request: Any, response: Any) -> None:
        with self._editor.timeline.lock:
            response.state = self._state(self._node(request.entity))

    def get_states(self, request: Any, response: Any) -> None:
        with self._editor.timeline.lock:
            nodes = self._filtered(request.filters)
            response.entities, response.states = list(nodes), [self._state(node) for node in nodes.values()]

    def set_state(self, request: Any, _: Any) -> None:
        state = request.state
        self._node(request.entity)
        if state.twist != Twist() or state.acceleration != Accel():
            raise ValueError("only the pose can be set, so the twist and the acceleration should be zero")
        pose = self._in_world(state.pose, state.header.frame_id, SetEntityState.Response.INVALID_POSE)
        self._editor.request(SetPose(request.entity, pose.position, pose.rotation, "prim"))

    def delete(self, request: Any, _: Any) -> None:
        self._editor.request(Remove(request.entity))

    def spawn(self, request: Any, response: Any) -> None:
        """Takes a SpawnEntity, whether the service's request or the message."""
        resource = getattr(request, "entity_resource", request)
        source = self._source(resource.uri, resource.resource_string)
        pose = self._in_world(request.initial_pose.pose, request.initial_pose.header.frame_id, SpawnResult.INVALID_POSE)
        wanted = request.name or self._own_name(resource, source)
        name = self._free_name(wanted, may_rename=request.allow_renaming)
        try:
            self._editor.request(Spawn(name, source, pose.position, pose.rotation))
        except SceneError as error:
            is_missing = re.search(r"not found|cannot be found|does not exist|no such file", str(error), re.IGNORECASE)
            code = SpawnResult.MISSING_ASSETS if is_missing else SpawnResult.RESOURCE_PARSE_ERROR
            raise RefusalError(code, str(error)) from None
        response.entity_name = name

    def spawn_many(self, request: Any, response: Any) -> None:
        response.results = [answer(self.spawn, each, SpawnResult()) for each in request.spawn_requests]
        if failed := sum(each.result.result != Result.RESULT_OK for each in response.results):
            message = f"{failed} of the {len(response.results)} entities were not spawned"
            raise RefusalError(SpawnEntities.Response.ENTITIES_SPAWN_FAILED, message)

    def _node(self, name: str) -> int:
        return self._engine.motion.node(self._engine.path_of(name))

    def _all(self) -> dict[str, int]:
        """Returns the node of each entity, by its name or else by its path."""
        engine, nodes = self._engine, self._engine.motion.nodes
        tops = nodes.levels_from(WORLD)
        # A scene with one root, such as /World, has its things one level down.
        level = tops[1] if len(tops) > 1 and len(tops[0]) == 1 else tops[0]
        carriers = np.zeros(len(nodes.parents), bool)
        carriers[engine.scene.instances.nodes] = True
        for below in reversed(tops[1:]):
            carriers[nodes.parents[below[carriers[below]]]] = True
        paths = [*(nodes.path(node) for node in level[carriers[level]].tolist()), *(b.path for b in engine.bodies)]
        names = {path: name for name, path in reversed(engine.names.items())}
        found = {names.get(path, path): engine.scene.hierarchy.nodes[path] for path in paths}
        found |= {path.removeprefix(spawned_path("")): each.node for path, each in engine.edits.spawned.items()}
        return {name: node for name, node in found.items() if engine.motion.removed_ns[node] > engine.time_ns}

    def _filtered(self, filters: Any) -> dict[str, int]:
        bounds = filters.bounds
        if filters.categories or filters.tags.tags or bounds.type not in (Bounds.TYPE_EMPTY, Bounds.TYPE_SPHERE):
            raise unsupported("entities can be filtered by name and by a sphere")
        try:
            pattern = re.compile(filters.filter)
        except re.error as error:
            raise ValueError(f"filter: is not a regular expression: {error}") from None
        found = {name: node for name, node in self._all().items() if pattern.search(name)}
        if bounds.type == Bounds.TYPE_EMPTY or not found:
            return found
        if len(bounds.points) != 2:
            raise ValueError("bounds: a sphere has two points: its centre, and its radius as x")
        centre, radius_m = bounds.points[0], bounds.points[1].x
        positions = self._engine.motion.matrices(list(found.values()), self._engine.time_ns)[:, 0, :3, 3]
        is_inside = np.linalg.norm(positions - (centre.x, centre.y, centre.z), axis=1) <= radius_m
        return dict(itertools.compress(found.items(), is_inside))

    def _state(self, node: int) -> EntityState:
        """Returns the pose now, and the rates of the motion that led to it. They are zero just after a jump."""
        motion, now_ns = self._engine.motion, self._engine.time_ns
        known_ns = motion.known_until_ns(node)
        is_followed = any(
            each.node == motion.anchoring.anchors[node] for each in self._editor.timeline.bodies.followers
        )
        if is_followed and known_ns is not None:
            now_ns = min(now_ns, known_ns)
        times_ns = now_ns - _DIFFERENCE_NS * np.arange(2, -1, -1)
        times_ns = np.maximum(times_ns, motion.jump_times([node], int(times_ns[0]), now_ns).max(initial=0))
        poses, spans_s = motion.poses([node], times_ns)[0], np.diff(times_ns)[:, None] / NS_PER_S
        rotations = poses[:, :3, :3]
        turns = np.einsum("nij,nj->ni", rotations[:-1], rotation_vector_between(rotations[:-1], rotations[1:]))
        rates = np.hstack([np.diff(poses[:, :3, 3], axis=0), turns]) / np.maximum(spans_s, 1e-9)
        change = (rates[1] - rates[0]) / spans_s.mean() if spans_s.all() else np.zeros(6)
        return EntityState(
            header=header(now_ns + self._editor.timeline.origin_ns, self._world_frame),
            pose=pose_from_matrix(poses[-1]),
            twist=Twist(linear=vector3(rates[1, :3]), angular=vector3(rates[1, 3:])),
            acceleration=Accel(linear=vector3(change[:3]), angular=vector3(change[3:])),
        )

    def _in_world(self, message: Any, frame: str, invalid_code: int) -> Pose:
        """Returns a pose that was given in the world's frame or in an entity's."""
        try:
            pose = checked_pose("pose", *plain_pose(message))
        except ValueError as error:
            raise RefusalError(invalid_code, str(error)) from None
        if frame in ("", "world", self._world_frame):
            return pose
        return self._editor.scenario.controls.latest_pose(self._node(frame)) @ pose

    def _source(self, uri: str, text: str) -> str:
        if uri in BUILT_IN:
            return uri
        if not uri:
            return self._file_of(text)
        source = absolute_source(unquote(urlparse(uri).path) if uri.startswith("file://") else uri)
        if Path(source).suffix.lower()[1:] not in SPAWN_FORMATS and not Path(source).is_dir():
            known = ", ".join((*BUILT_IN, *(f"*.{suffix}" for suffix in SPAWN_FORMATS)))
            raise RefusalError(SpawnResult.UNSUPPORTED_FORMAT, f"{uri} is none of {known}")
        if "://" not in source and not Path(source).exists():
            raise RefusalError(Result.RESULT_NOT_FOUND, f"{source} does not exist")
        return source

    def _file_of(self, text: str) -> str:
        """Saves a resource that came as text, under a name that the same text gets again."""
        text = text.lstrip("\ufeff \t\r\n")
        if not text:
            raise RefusalError(SpawnResult.NO_RESOURCE, "the uri and the resource string are both empty")
        if not text.startswith(("#usda", "<")):
            raise RefusalError(SpawnResult.UNSUPPORTED_FORMAT, "a resource string should be USDA, SDF or URDF")
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="wpm_")
        suffix = ".usda" if text.startswith("#") else ".xml"
        path = Path(self._folder.name, hashlib.sha256(text.encode()).hexdigest()[:16] + suffix)
        if not path.exists():
            path.write_text(text, encoding="utf-8")
        return str(path)

    def _own_name(self, resource: Any, source: str) -> str:
        """Returns the name that an SDF model or a URDF robot gives itself, if any."""
        is_xml = Path(source).suffix.lower() in (".sdf", ".urdf", ".xacro", ".xml") and Path(source).is_file()
        text = Path(source).read_text("utf-8", "replace") if is_xml else resource.resource_string
        match = re.search(r"""<(?:model|robot)\b[^>]*?\sname\s*=\s*["']([^"']*)""", text)
        return match[1] if match else ""

    def _free_name(self, wanted: str, *, may_rename: bool) -> str:
        wanted = wanted or ("entity" if may_rename else "")
        for number in itertools.count():
            name = f"{wanted}_{number}" if number else wanted
            try:
                self._editor.scenario.free_path(name)
            except NameTakenError as error:
                if not may_rename:
                    raise RefusalError(SpawnResult.NAME_NOT_UNIQUE, str(error)) from None
            except ValueError as error:
                raise RefusalError(SpawnResult.NAME_INVALID, str(error)) from None
            else:
                break
        return name
