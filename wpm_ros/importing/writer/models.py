"""Writes models. Links are nested along their joints, and a still model that repeats is instanced."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import WORLD, Joint, Link, Model, Placement
from wpm_ros.importing.meshes.files import MeshFiles
from wpm_ros.importing.writer.actors import write_path
from wpm_ros.importing.writer.lights import write_light
from wpm_ros.importing.writer.physics import write_joint, write_mass
from wpm_ros.importing.writer.shapes import ShapeWriter
from wpm_ros.importing.writer.tree import Tree, label, place
from wpm_ros.scene.data import Problem
from wpm_ros.usd.authoring.new_layer import Prim

MOST_PRIMS = 500_000


class WrittenModel(NamedTuple):
    """A written model says where the parts of one copy of a model are in the layer."""

    model: Model
    path: str
    links: dict[str, str]
    """The path of each link, by its name. A link of a nested model is named `model::link`."""
    joints: dict[str, str]
    """The path of each of the model's own joints, by its name."""


class _Frame(NamedTuple):
    """A frame is a link's prim, with its pose in the model that is being written."""

    prim: Prim
    pose: Pose


class ModelWriter:
    """The model writer adds models to a tree."""

    def __init__(
        self, tree: Tree, placements: Iterable[Placement], mesh_files: MeshFiles, problems: list[Problem]
    ) -> None:
        self.written: list[WrittenModel] = []
        """Every model that is not inside an instance, outer ones first."""
        self._tree = tree
        self._problems = problems
        self._shapes = ShapeWriter(tree, mesh_files, problems)
        self._uses: Counter[Model] = Counter()
        self._plain: dict[Model, bool] = {}
        self._prototypes: dict[Model, str] = {}
        self._count(placements)

    def add(self, parent: Prim, placement: Placement) -> None:
        """Adds a model at the top of a world."""
        self._place(parent, placement, Pose(), static=False, may_instance=True)

    def fill(self, prim: Prim, model: Model, pose: Pose, *, static: bool) -> dict[str, _Frame]:
        """Writes a model's content below `prim`, which is at `pose` in the world. Returns its links by name."""
        if len(self._tree.prims) > MOST_PRIMS:
            raise SceneError(f"{model.source}: the models need more than the limit of {MOST_PRIMS:,} prims")
        written = WrittenModel(model, prim.path, {}, {})
        self.written.append(written)
        frames: dict[str, _Frame] = {}
        for link, parent_name in _parents_first(model):
            parent = frames.get(parent_name, _Frame(prim, Pose()))
            frames[link.name] = _Frame(self._link(parent, link, static), link.pose)
        for inner in model.models:
            inner_frames = self._place(prim, inner, pose, static=static, may_instance=not model.joints)
            for name, frame in inner_frames.items():
                frames[f"{inner.name}::{name}"] = _Frame(frame.prim, inner.pose @ frame.pose)
        for joint in model.joints:
            if path := self._joint(prim, joint, frames, pose):
                written.joints[joint.name] = path
        written.links.update({name: frame.prim.path for name, frame in frames.items()})
        return frames

    def _count(self, placements: Iterable[Placement]) -> None:
        """Counts the uses of each model, and finds those without a sensor, a plugin, a joint or an actor."""
        for placement in placements:
            model = placement.model
            self._uses[model] += 1
            if model not in self._plain:
                self._count(model.models)
                is_equipped = model.joints or model.plugins or any(link.sensors for link in model.links)
                is_plain_inside = all(self._plain[inner.model] and not inner.path for inner in model.models)
                self._plain[model] = is_plain_inside and not is_equipped

    def _place(
        self, parent: Prim, placement: Placement, parent_pose: Pose, *, static: bool, may_instance: bool
    ) -> dict[str, _Frame]:
        model = placement.model
        prim = self._tree.add(parent, placement.name, "Xform")
        label(prim, placement.label)
        if placement.path:
            write_path(prim, placement, self._problems)
        else:
            place(prim, placement.pose)
        static = static or placement.static or bool(placement.path)
        # A rigid body has to be a prim of its own, so a loose model shares only its meshes.
        if not (may_instance and static and self._uses[model] > 1 and self._plain[model]):
            return self.fill(prim, model, parent_pose @ placement.pose, static=static)
        if model not in self._prototypes:
            prototype = self._tree.add_prototype(model.name)
            count = len(self.written)
            self.fill(prototype, model, Pose(), static=True)
            del self.written[count:]
            self._prototypes[model] = prototype.path
        prim.instance_of = self._prototypes[model]
        return {}

    def _link(self, parent: _Frame, link: Link, static: bool) -> Prim:
        prim = self._tree.add(parent.prim, link.name, "Xform")
        place(prim, parent.pose.inverse() @ link.pose)
        if not static:
            prim.schemas.append("PhysicsRigidBodyAPI")
            if link.inertial:
                write_mass(prim, link.inertial)
        for shape in link.visuals:
            self._shapes.write(self._tree.scope(prim, "visuals"), shape, collides=False)
        for shape in link.collisions:
            self._shapes.write(self._tree.scope(prim, "collisions"), shape, collides=True)
        for light in link.lights:
            write_light(self._tree, prim, light)
        return prim

    def _joint(self, model: Prim, joint: Joint, frames: dict[str, _Frame], model_pose: Pose) -> str:
        """Writes a joint and returns its path, which is empty if one of its links does not exist."""
        world = _Frame(Prim(""), model_pose.inverse())
        parent = frames.get(joint.parent, world if joint.parent == WORLD else None)
        child = frames.get(joint.child)
        if parent is None or child is None:
            missing = joint.child if parent else joint.parent
            message = f"the joint {joint.name} holds nothing, since there is no link {missing}"
            self._problems.append(joint.source.problem("warning", message))
            return ""
        prim = self._tree.add(self._tree.scope(model, "joints"), joint.name, "")
        write_joint(prim, joint, (parent.prim.path, child.prim.path), parent.pose.inverse() @ child.pose)
        return prim.path


def _parents_first(model: Model) -> Iterator[tuple[Link, str]]:
    """Yields each link once, with the name of an earlier link that a joint holds it to, or else an empty name."""
    links = {link.name: link for link in model.links}
    children: defaultdict[str, list[str]] = defaultdict(list)
    for joint in model.joints:
        if joint.parent in links and joint.child in links:
            children[joint.parent].append(joint.child)
    held = {name for names in children.values() for name in names}
    for root in sorted(links, key=lambda name: name in held):
        waiting = [(root, "")]
        while waiting:
            name, parent = waiting.pop()
            if name in links:
                yield links.pop(name), parent
                waiting += [(child, name) for child in reversed(children[name])]
