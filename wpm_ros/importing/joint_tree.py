"""The check that a model's joints form a tree."""

from collections.abc import Iterable

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.description import Joint

_COUPLINGS = ("gearbox",)
"""These tie the motions of two links together, and hold neither."""


def refuse_joint_loops(joints: Iterable[Joint]) -> None:
    """Raises SceneError if a link has two parents, or is its own ancestor."""
    holding: dict[str, Joint] = {}
    for joint in joints:
        if joint.kind not in _COUPLINGS and holding.setdefault(joint.child, joint) is not joint:
            raise SceneError(
                f"{joint.source}: the joints {holding[joint.child].name} and {joint.name} both have the child "
                f"{joint.child}, which makes a loop. Joints must form a tree"
            )
    rooted: set[str] = set()
    for link in holding:
        chain: dict[str, None] = {}
        while link in holding and link not in rooted:
            if link in chain:
                links = list(chain)
                names = ", ".join(holding[each].name for each in links[links.index(link) :])
                raise SceneError(f"{holding[link].source}: joints form a loop: {names}. Joints must form a tree")
            chain[link] = None
            link = holding[link].parent
        rooted.update(chain)
