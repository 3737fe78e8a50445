"""SDF's models: their nesting, their includes, and the sharing of those that repeat."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path

from wpm_ros.importing.description import ORIGIN, Light, Link, Model, Placement, SensorTag
from wpm_ros.importing.element import Element
from wpm_ros.importing.joint_tree import refuse_joint_loops
from wpm_ros.importing.sdf.actors import read_path, read_skin
from wpm_ros.importing.sdf.flattening import flattened, merge_into
from wpm_ros.importing.sdf.frames import MODEL_FRAME, Frame, Scope, relative_to, written_pose
from wpm_ros.importing.sdf.include_changes import with_changes
from wpm_ros.importing.sdf.included_files import included_file, stock_model
from wpm_ros.importing.sdf.joints import read_joint
from wpm_ros.importing.sdf.links import read_light, read_link
from wpm_ros.importing.sdf.reading import Reading, Version, label_of, other_plugins, version_of
from wpm_ros.importing.urdf import read_urdf
from wpm_ros.importing.xml_file import read_xml

MAX_MODEL_DEPTH = 32
MAX_PARTS = 200_000
"""The most models and links in one world, counting each repeat."""
_MEMBER_TAGS = ("model", "actor", "light")


@dataclass(frozen=True)
class Body:
    """A body is what a `<model>`, an `<actor>` or a `<world>` holds, wherever that is placed."""

    model: Model
    scope: Scope
    lights: list[Light] = field(default_factory=list)
    parts: int = 1
    depth: int = 1


@dataclass(frozen=True)
class _Member:
    """A member is a nested model, actor or light, whether it is written in place or included."""

    use: Element
    """The `<include>`, or else the same as `definition`."""
    definition: Element
    body: Body

    @property
    def name(self) -> str:
        return self.use.text("name") or self.definition.required("@name")

    @property
    def merged(self) -> bool:
        return self.use.flag("@merge")

    @property
    def frame_name(self) -> str:
        return f"merged {self.name}" if self.merged else self.name

    def frame(self) -> Frame:
        """Returns the member's frame. An include's pose replaces the one in the model's own file."""
        posed = self.use if self.use.find("pose") else self.definition
        pose = written_pose(posed)
        if placement_frame := posed.text("placement_frame") or self.definition.text("@placement_frame"):
            pose = pose @ self.body.scope.pose_of(placement_frame, self.use).inverse()
        return Frame(self.use, pose, relative_to(self.use, MODEL_FRAME))


class ModelReader:
    """A model reader reads each file once, and gives one shared model for all that are written alike."""

    def __init__(self, reading: Reading, top_file: Path) -> None:
        self._reading = reading
        self._open_files = [top_file.resolve()]
        self._depth = 0
        self._files: dict[Hashable, tuple[Element, Body]] = {}
        self._bodies: dict[Hashable, Body] = {}

    def read(self, element: Element, version: Version) -> Body:
        """Returns all that a `<world>`, a `<model>` or an `<actor>` holds. A bare `<sdf>` counts as a world."""
        self._depth += 1
        _refuse_past_limits(element, self._depth, 0)
        found = [self._member(child, version) for child in element.children if child.tag in (*_MEMBER_TAGS, "include")]
        self._depth -= 1
        members = [member for member in found if member.definition.tag != "light"]
        parts = 1 + len(element.find_all("link")) + sum(member.body.parts for member in members)
        depth = 1 + max((member.body.depth for member in members), default=0)
        _refuse_past_limits(element, depth, parts)

        scope = _scope_of(element, members)
        model = Model(element.text("@name"), plugins=other_plugins(element), source=element.source)
        model.canonical_link = scope.canonical_link
        model.links = [read_link(link, scope, self._reading) for link in element.find_all("link")]
        model.links += read_skin(element, self._reading)
        for member in members:
            placement = self._placement(member, scope)
            if member.merged:
                merge_into(model, placement.model, placement.pose)
            elif member.body.parts:
                model.models.append(placement)
        _add_joints(model, element, scope, version, self._reading)
        _refuse_repeated_links(model, element)
        if element.find("link/collision") and not element.find("link/visual") and not element.find("skin"):
            self._reading.report("note", element, "has collisions but no visual, so no sensor sees it")
        lights = [_light(member, scope) for member in found if member.definition.tag == "light"]
        return Body(model, scope, lights, parts, depth)

    def _member(self, element: Element, version: Version) -> _Member:
        if element.tag != "include":
            return _Member(element, element, self._shared_body(element, version))
        if stock := stock_model(element, self._reading):
            return _Member(element, stock, self._shared_body(stock, version))
        file = included_file(element, self._reading)
        if file is None:
            missing = Element("model", {"name": element.text("uri").rstrip("/").rpartition("/")[2] or "missing"})
            return _Member(element, missing, Body(Model(""), Scope(is_missing=True), parts=0))
        if file in self._open_files:
            cycle = [*self._open_files[self._open_files.index(file) :], file]
            raise element.refusal(f"includes form a cycle: {' -> '.join(map(str, cycle))}")
        changes = [change for params in element.find_all("experimental:params") for change in params.children]
        key = (file, tuple(map(_content, changes)))
        if key not in self._files:
            self._open_files.append(file)
            self._files[key] = self._read_file(file, changes)
            self._open_files.pop()
        return _Member(element, *self._files[key])

    def _read_file(self, file: Path, changes: list[Element]) -> tuple[Element, Body]:
        root = read_xml(file, self._reading.finder)
        if root.tag == "robot":
            for change in changes:
                self._reading.report("error", change, "is not applied, since the included file is URDF")
            return root, _urdf_body(root, self._reading)
        definition = next((child for child in root.children if child.tag in _MEMBER_TAGS), None)
        if definition is None:
            raise root.refusal("an included file needs a <model>, an <actor> or a <light>")
        if changes:
            definition = with_changes(definition, changes, self._reading)
        return definition, self._shared_body(definition, version_of(root))

    def _shared_body(self, element: Element, version: Version) -> Body:
        if element.tag == "light":
            return Body(Model(""), Scope())
        content = tuple(_content(child) for child in element.children if child.tag != "pose")
        key = (element.source.file, element.text("@canonical_link"), content)
        if key not in self._bodies:
            self._bodies[key] = self.read(element, version)
        return self._bodies[key]

    def _placement(self, member: _Member, scope: Scope) -> Placement:
        use, definition = member.use, member.definition
        frame = member.frame()
        pose = scope.pose_of(frame.relative_to, use) @ frame.pose
        model = member.body.model
        if use is not definition and other_plugins(use):
            model = replace(model, plugins=model.plugins + other_plugins(use))
        # Classic's waypoints are in the world, and current Gazebo's start from the actor's pose.
        path = read_path(definition, ORIGIN if self._reading.classic else pose)
        return Placement(
            member.name,
            model,
            path[0].pose if path else pose,
            static=use.flag("static", definition.flag("static")),
            label=label_of(use) or label_of(definition),
            path=path if len(path) > 1 else (),
            loops=len(path) > 1 and definition.flag("script/loop", True),
            source=use.source,
        )


def _urdf_body(robot: Element, reading: Reading) -> Body:
    model = read_urdf(robot, reading.finder, reading.problems)
    scope = Scope()
    scope.canonical_link = model.links[0].name
    for link in model.links:
        scope.add(link.name, Frame(robot, link.pose))
    return Body(model, scope, parts=1 + len(model.links))


def _scope_of(element: Element, members: list[_Member]) -> Scope:
    scope = Scope(is_world=element.tag in ("world", "sdf"))
    for link in element.find_all("link"):
        scope.add(link.required("@name"), Frame(link, written_pose(link), relative_to(link, MODEL_FRAME)))
    for member in members:
        scope.add_model(member.frame_name, member.frame(), member.body.scope, merged=member.merged)
    for child in element.find_all("frame") + element.find_all("joint"):
        holder = child.required("child") if child.tag == "joint" else child.text("@attached_to", MODEL_FRAME)
        # A joint that has its child's name adds no frame, since the link keeps that name.
        if child.tag == "frame" or child.text("@name") != holder:
            scope.add(child.required("@name"), Frame(child, written_pose(child), relative_to(child, holder), holder))

    candidates = [element.text("@canonical_link"), element.text("link@name"), *(each.frame_name for each in members)]
    scope.canonical_link = next(filter(None, (scope.link_of(name, element) for name in candidates if name)), "")
    for frame in element.find_all("frame"):  # A loop is refused even if nothing uses its frames.
        scope.link_of(frame.text("@name"), frame)
        scope.pose_of(frame.text("@name"), frame)
    return scope


def _add_joints(model: Model, element: Element, scope: Scope, version: Version, reading: Reading) -> None:
    links: dict[str, Link] = {link.name: link for link in model.links}
    for written in element.find_all("joint"):
        if joint := read_joint(written, scope, version):
            model.joints.append(joint)
            sensors = [SensorTag(sensor, joint.pose @ written_pose(sensor)) for sensor in written.find_all("sensor")]
            if joint.child in links:
                links[joint.child].sensors = links[joint.child].sensors + sensors
            elif sensors:
                reading.report("warning", written, "its sensors are not read, since its child is in another model")
    if model.joints:
        refuse_joint_loops(flattened(model).joints)


def _light(member: _Member, scope: Scope) -> Light:
    frame = member.frame()
    light = read_light(member.definition, scope.pose_of(frame.relative_to, member.use) @ frame.pose)
    return replace(light, name=member.use.text("name", light.name))


def _refuse_repeated_links(model: Model, element: Element) -> None:
    seen: dict[str, Link] = {}
    for link in model.links:
        if (first := seen.setdefault(link.name, link)) is not link:
            raise element.refusal(f"has two links called {link.name!r}, at {first.source} and {link.source}")


def _refuse_past_limits(element: Element, depth: int, parts: int) -> None:
    if depth > MAX_MODEL_DEPTH:
        raise element.refusal(f"models are nested deeper than the limit of {MAX_MODEL_DEPTH}")
    if parts > MAX_PARTS:
        raise element.refusal(f"holds more models and links than the limit of {MAX_PARTS:,}")


def _content(element: Element) -> Hashable:
    """Returns a value that is equal for elements that are written alike."""
    return element.tag, tuple(element.attributes.items()), element.content, tuple(map(_content, element.children))
