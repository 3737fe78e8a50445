"""SDF's poses, and the named frames that they are relative to."""

import math
from dataclasses import dataclass

from wpm_ros.core.pose import MAX_POSITION_M, Pose
from wpm_ros.core.rotations import quaternion_product
from wpm_ros.importing.description import ORIGIN, WORLD, Vector
from wpm_ros.importing.element import Element

MODEL_FRAME = "__model__"


def written_pose(owner: Element) -> Pose:
    """Returns the numbers of an element's `<pose>`, whatever they are relative to."""
    pose = owner.find("pose")
    if pose is None or not pose.content:
        return ORIGIN
    rotation_format = pose.text("@rotation_format", "euler_rpy")
    if rotation_format == "quat_xyzw":
        values = pose.numbers("", (0.0,) * 7)
        rotation = unit_vector(pose, "", values[3:])
    elif rotation_format == "euler_rpy":
        values = pose.numbers("", (0.0,) * 6)
        rotation = _quaternion(*(map(math.radians, values[3:]) if pose.flag("@degrees") else values[3:]))
    else:
        raise pose.bad_value("@rotation_format", "euler_rpy or quat_xyzw")
    if max(map(abs, values[:3])) > MAX_POSITION_M:
        raise pose.bad_value("", f"within {MAX_POSITION_M:g} m of the origin")
    return Pose(values[:3], rotation)


def relative_to(owner: Element, default: str) -> str:
    """Returns the frame that an element's pose is given in. Before SDF 1.7 the attribute was called `frame`."""
    return owner.text("pose@relative_to") or owner.text("pose@frame") or default


def unit_vector(element: Element, path: str, values: Vector) -> Vector:
    """Scales the `values` that were read at `path` to length one."""
    length = math.hypot(*values)
    if not length:
        raise element.bad_value(path, "a direction or rotation of non-zero length")
    return tuple(value / length for value in values)


def _quaternion(roll: float, pitch: float, yaw: float) -> Vector:
    about_x = (math.sin(roll / 2), 0.0, 0.0, math.cos(roll / 2))
    about_y = (0.0, math.sin(pitch / 2), 0.0, math.cos(pitch / 2))
    about_z = (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
    return quaternion_product(about_z, quaternion_product(about_y, about_x))


@dataclass(frozen=True)
class Frame:
    """A frame is a link, a joint, a nested model or a `<frame>`, as its scope knows it."""

    element: Element
    pose: Pose = ORIGIN
    relative_to: str = MODEL_FRAME
    attached_to: str = ""
    """The frame that it moves with. A link has none."""


class Scope:
    """A scope holds the frames of one model or world. It reaches those of a nested model as `model::frame`."""

    def __init__(self, *, is_world: bool = False, is_missing: bool = False) -> None:
        self.canonical_link = ""
        self._is_missing = is_missing
        self._frames: dict[str, Frame] = {}
        self._nested: dict[str, Scope] = {}
        self._merged: list[str] = []
        self._poses = {MODEL_FRAME: ORIGIN, WORLD: ORIGIN} if is_world else {MODEL_FRAME: ORIGIN}

    def add(self, name: str, frame: Frame) -> None:
        """Adds a frame. Older files may give a joint the name of a link, and then the first keeps the name."""
        self._frames.setdefault(name, frame)

    def add_model(self, name: str, frame: Frame, inner: "Scope", *, merged: bool) -> None:
        """Adds a nested model. The frames of a `merged` one are reached without its name."""
        self.add(name, frame)
        self._nested.setdefault(name, inner)
        if merged:
            self._merged.append(name)

    def place(self, owner: Element, default_frame: str = MODEL_FRAME) -> Pose:
        """Returns an element's pose in this scope."""
        return self.pose_of(relative_to(owner, default_frame), owner) @ written_pose(owner)

    def place_on(self, link: str, owner: Element) -> Pose:
        """Returns the pose, in its link's frame, of something that the link holds."""
        if relative_to(owner, link) == link:
            return written_pose(owner)
        return self.pose_of(link, owner).inverse() @ self.place(owner)

    def pose_of(self, name: str, asking: Element) -> Pose:
        """Returns a frame's pose in this scope. Raises SceneError for an unknown frame or a loop."""
        if self._is_missing:
            return ORIGIN  # The missing model has been reported, and the rest should still load.
        chain: dict[str, Frame] = {}
        while name not in self._poses:
            if name in chain:
                raise _loop(chain, name, "relative_to")
            chain[name] = self._frame(name, asking)
            name, asking = chain[name].relative_to, chain[name].element
        pose = self._poses[name]
        for name, frame in reversed(chain.items()):
            pose = self._poses[name] = pose @ frame.pose
        return pose

    def link_of(self, name: str, asking: Element) -> str:
        """Returns the link that a frame moves with. It is empty in a model that is missing or has no links."""
        chain: dict[str, Frame] = {}
        while name != MODEL_FRAME and not self._is_missing:
            if name == WORLD and name not in self._frames:
                return WORLD
            if name in chain:
                raise _loop(chain, name, "attached_to")
            if name in self._nested or name not in self._frames:
                model, inner_name = (name, MODEL_FRAME) if name in self._nested else self._split(name, asking)
                link = self._nested[model].link_of(inner_name, asking)
                return f"{model}::{link}" if link not in ("", WORLD) and model not in self._merged else link
            chain[name] = self._frames[name]
            if not chain[name].attached_to:
                return name
            name, asking = chain[name].attached_to, chain[name].element
        return self.canonical_link

    def knows(self, name: str) -> bool:
        return self._is_missing or name in self._frames or name == MODEL_FRAME or self._holder(name) is not None

    def _frame(self, name: str, asking: Element) -> Frame:
        if name in self._frames:
            return self._frames[name]
        model, inner_name = self._split(name, asking)
        return Frame(asking, self._nested[model].pose_of(inner_name, asking), model)

    def _split(self, name: str, asking: Element) -> tuple[str, str]:
        if holder := self._holder(name):
            return holder
        raise asking.refusal(f"there is no link, joint, frame or model called {name!r} here")

    def _holder(self, name: str) -> tuple[str, str] | None:
        """Returns the nested model that has the frame `name`, and what the frame is called there."""
        model, _, inner_name = name.partition("::")
        candidates = [(model, inner_name)] if model in self._nested else []
        candidates += [(merged, name) for merged in self._merged]
        return next(((model, inner) for model, inner in candidates if self._nested[model].knows(inner)), None)


def _loop(chain: dict[str, Frame], name: str, attribute: str) -> Exception:
    names = list(chain)
    return chain[name].element.refusal(f"{attribute} forms a loop: {' -> '.join([*names[names.index(name) :], name])}")
