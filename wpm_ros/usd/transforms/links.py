"""Decides which jointed link rides on which.

Robots that come from URDF have their links side by side, and only joints hold them together. Joints are not simulated:
a link keeps its authored pose relative to the link that carries it.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from wpm_ros.scene.data import Hierarchy
from wpm_ros.usd.prims.inheritance import Expansion
from wpm_ros.usd.prims.joints import RIGID_BODY, Joint, JointEnd
from wpm_ros.usd.stage.values import value_of

_BODY_PREFIX = "wpm:body:"
_FRAME_ID = "wpm:frame_id"
_SOURCES = tuple(_BODY_PREFIX + name for name in ("cmd_vel_topic", "follow_frame", "trajectory"))
_BASE_NAME = re.compile(r"base(_?(link|footprint))?|chassis(_?link)?", re.IGNORECASE)
_PIVOT_DRIFT_M = 1e-3


def choose_carriers(hierarchy: Hierarchy, prims: Expansion, joints: list[Joint]) -> dict[int, int]:
    """Returns, by node, the carrier of each link that has to ride on a prim which is not already above it."""
    return _LinkGraph(hierarchy, prims, joints).carriers()


class _LinkGraph:
    """This graph has the links as its vertices, by node, and the joints as its edges."""

    def __init__(self, hierarchy: Hierarchy, prims: Expansion, joints: list[Joint]) -> None:
        self._hierarchy = hierarchy
        self._entries = prims.entries
        self._parents: list[int] = list(prims.parents)
        """The parent of each prim, with the carriers that have been chosen so far in their place."""
        self._fixed: defaultdict[int, list[int]] = defaultdict(list)
        self._movable: defaultdict[int, list[int]] = defaultdict(list)
        self._grounded: set[int] = set()
        self._second_bodies: set[int] = set()
        self._swinging: set[int] = set()
        self._links: set[int] = set()
        for joint in joints:
            self._add(joint)
        self._leaders: dict[int, int | None] = {}
        """The link from which each link has been reached, or None for a base."""
        self._carriers: dict[int, int] = {}

    def carriers(self) -> dict[int, int]:
        """Walks outwards from each base. A joint that would close a loop is never crossed."""
        for base in sorted(self._links, key=self._claim_to_lead, reverse=True):
            waiting: deque[tuple[int, int | None]] = deque([(base, None)])
            while waiting:
                entered, leader = waiting.popleft()
                if entered not in self._leaders:
                    for link in self._join_rigid_group(entered, leader):
                        waiting += [(other, link) for other in self._movable[link]]
        return self._carriers

    def _add(self, joint: Joint) -> None:
        links = [self._hierarchy.nodes[end.link] for end in joint.ends]
        self._links.update(links)
        if len(links) == 1 and joint.is_fixed:
            self._grounded.add(links[0])
        if not joint.is_fixed:
            self._swinging.update(link for link, end in zip(links, joint.ends, strict=True) if self._swings(joint, end))
        if len(set(links)) < 2:
            return
        first, second = links
        edges = self._fixed if joint.is_fixed else self._movable
        edges[first].append(second)
        self._second_bodies.add(second)
        # A rigid body that is fastened to the floor or a wall does not drag that along.
        if RIGID_BODY in self._entries[first].schemas or RIGID_BODY not in self._entries[second].schemas:
            edges[second].append(first)
        else:
            self._grounded.add(first)

    def _swings(self, joint: Joint, end: JointEnd) -> bool:
        """Says whether a link's animation only works its joint, as that of a door, a wheel or a drawer does."""
        animation = self._hierarchy.animations.get(self._hierarchy.nodes[end.link])
        if animation is None:
            return False
        to_link = np.linalg.inv(self._hierarchy.world_matrix(end.link)) @ self._hierarchy.world_matrix(end.target)
        frames = animation.matrices(animation.times_ns) @ to_link @ end.frame
        drifts = frames[:, :3, 3] - frames[0, :3, 3]
        if joint.sliding_axis is not None:
            axis = frames[0, :3, joint.sliding_axis]
            drifts = np.cross(drifts, axis / max(float(np.linalg.norm(axis)), 1e-30))
        return bool(np.abs(drifts).max() < _PIVOT_DRIFT_M)

    def _claim_to_lead(self, link: int) -> tuple[int, ...]:
        """Returns a key that is greatest for the link that is most likely to be its robot's base."""
        entry = self._entries[link]
        return (
            not any(map(self._is_rigid_link, self._above(link))),
            self._has_source(link),
            any(name.startswith(_BODY_PREFIX) for name in entry.properties),
            link in self._grounded,
            link in self._hierarchy.animations and link not in self._swinging,
            self._swinging.isdisjoint(self._rigid_group(link)) if self._swinging else True,
            "PhysicsArticulationRootAPI" in entry.schemas,
            bool(_BASE_NAME.fullmatch(entry.name)),
            _FRAME_ID in entry.properties,
            link not in self._second_bodies,
            -link,
        )

    def _rigid_group(self, start: int) -> dict[int, int | None]:
        """Returns the unvisited links that fixed joints tie to `start`, nearest first, each with the one before it."""
        group: dict[int, int | None] = {start: None}
        waiting = deque([start])
        while waiting:
            link = waiting.popleft()
            for other in self._fixed[link]:
                if other not in group and other not in self._leaders:
                    group[other] = link
                    waiting.append(other)
        return group

    def _join_rigid_group(self, entered: int, leader: int | None) -> list[int]:
        """Hangs a rigid group from the link in it that moves, and that link from `leader`. Returns the group."""
        moving = [link for link in self._rigid_group(entered) if self._moves_itself(link)]
        group = self._rigid_group(moving[0] if moving else entered)
        for link, before in group.items():
            self._leaders[link] = leader if before is None else before
            if before is None or not self._moves_itself(link):
                self._ride(link)
        return list(group)

    def _ride(self, link: int) -> None:
        """Puts a link on the nearest link towards its base that can carry it, if any can."""
        above = set(self._above(link))
        leader = self._leaders[link]
        while leader is not None and leader not in above:
            if self._can_carry(leader, link, above):
                self._carriers[link] = leader
                self._parents[link] = leader
                return
            leader = self._leaders[leader]

    def _can_carry(self, leader: int, link: int, above_link: set[int]) -> bool:
        """Says whether the link would neither lose a motion that it has now, nor have one applied twice."""
        with_leader = {leader, *self._above(leader)}
        if link in with_leader or self._has_source(link):
            return False
        left_behind = above_link - with_leader
        if any(self._may_be_moved(node) or self._is_rigid_link(node) for node in left_behind):
            return False
        # A robot that is bolted to a still floor stays with its own root prim, on which a program may set poses.
        if (
            left_behind
            and not self._is_rigid_link(leader)
            and not any(map(self._may_be_moved, with_leader - above_link))
        ):
            return False
        # Where both are animated, the link's own animation already includes the leader's.
        animations = self._hierarchy.animations
        return link not in animations or not any(node in animations for node in with_leader - above_link)

    def _above(self, node: int) -> Iterator[int]:
        while (node := self._parents[node]) >= 0:
            yield node

    def _moves_itself(self, node: int) -> bool:
        return node in self._hierarchy.animations or self._has_source(node)

    def _may_be_moved(self, node: int) -> bool:
        """Says whether a prim is animated, or is a body that a program may drive."""
        is_body = any(name.startswith((_BODY_PREFIX, _FRAME_ID)) for name in self._entries[node].properties)
        return is_body or node in self._hierarchy.animations

    def _is_rigid_link(self, node: int) -> bool:
        return node in self._links and RIGID_BODY in self._entries[node].schemas

    def _has_source(self, node: int) -> bool:
        """Says whether `cmd_vel`, TF or a trajectory file moves a prim."""
        entry = self._entries[node]
        return any(name in entry.properties and value_of(entry.prim, name) for name in _SOURCES)
