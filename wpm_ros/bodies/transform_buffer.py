"""The TF tree as it has been heard. tf2_ros cannot list a chain's stamps, which are the keys that motion needs."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from wpm_ros.core.pose import Pose

_KEPT_KEYS = 5000
_REORDERING_NS = 50_000_000
"""A stamp that goes back by more than this means that its publisher has restarted."""


@dataclass(eq=False)
class Link:
    """The poses of one frame in its parent, by stamp."""

    parent: str
    static: bool
    times_ns: list[int] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)

    def pose(self, time_ns: int) -> Pose:
        after = bisect_left(self.times_ns, time_ns)
        if after == len(self.poses):
            return self.poses[-1]
        if after == 0 or self.times_ns[after] == time_ns:
            return self.poses[after]
        start_ns, end_ns = self.times_ns[after - 1 : after + 1]
        return self.poses[after - 1].toward(self.poses[after], (time_ns - start_ns) / (end_ns - start_ns))


@dataclass(frozen=True)
class Chain:
    """The links from a frame, and those from its reference, up to their nearest common ancestor."""

    from_frame: tuple[Link, ...]
    from_reference: tuple[Link, ...]

    @property
    def moving(self) -> list[Link]:
        return [link for link in self.from_frame + self.from_reference if not link.static]

    def span_ns(self) -> tuple[int, int]:
        """The first and the last stamp at which a moving chain is known."""
        return max(link.times_ns[0] for link in self.moving), min(link.times_ns[-1] for link in self.moving)

    def stamps_ns(self, after_ns: int, until_ns: int) -> set[int]:
        return {
            time_ns
            for link in self.moving
            for time_ns in link.times_ns[bisect_right(link.times_ns, after_ns) : bisect_right(link.times_ns, until_ns)]
        }

    def pose(self, time_ns: int) -> Pose:
        """The pose of the frame in the reference."""
        pose = _compose(self.from_frame, time_ns)
        return _compose(self.from_reference, time_ns).inverse() @ pose if self.from_reference else pose


class TransformBuffer:
    """The recent history of every link of the TF tree. Its times are ROS stamps."""

    def __init__(self) -> None:
        self.origin_ns = 0
        """The stamp of the scene's time zero."""
        self._links: dict[str, Link] = {}

    def add(self, parent: str, child: str, time_ns: int, pose: Pose, *, static: bool = False) -> None:
        link = self._links.get(child)
        if (
            link is None
            or static
            or link.static
            or link.parent != parent
            or time_ns < link.times_ns[-1] - _REORDERING_NS
        ):
            link = self._links[child] = Link(parent, static)
        elif time_ns <= link.times_ns[-1]:
            return
        link.times_ns.append(time_ns)
        link.poses.append(pose)
        if len(link.poses) > 2 * _KEPT_KEYS:
            del link.times_ns[:_KEPT_KEYS], link.poses[:_KEPT_KEYS]

    def remove(self, child: str) -> None:
        self._links.pop(child, None)

    def forget_later_than(self, time_ns: int) -> None:
        """Drops the moving links that have a later stamp: they are from before the clock went back."""
        self._links = {
            child: link for child, link in self._links.items() if link.static or link.times_ns[-1] <= time_ns
        }

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent and so on to its root, or to where a loop closes."""
        names = [frame]
        while (link := self._links.get(names[-1])) and link.parent not in names:
            names.append(link.parent)
        return names

    def chain(self, frame: str, reference: str) -> Chain | None:
        """The links between two frames, or None while they are not connected."""
        sides = self.ancestry(frame), self.ancestry(reference)
        common = next((name for name in sides[0] if name in sides[1]), None)
        if common is None:
            return None
        return Chain(*(tuple(self._links[name] for name in names[: names.index(common)]) for names in sides))


def _compose(links: tuple[Link, ...], time_ns: int) -> Pose:
    pose = links[0].pose(time_ns) if links else Pose()
    for link in links[1:]:
        pose = link.pose(time_ns) @ pose
    return pose
