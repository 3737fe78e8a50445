"""Which prims of a scene are rigid bodies and vehicle roots."""

from collections.abc import Iterator

from wpm_ros.scene.data import Scene

RIGID_BODY = "PhysicsRigidBodyAPI"


def parent_of(path: str) -> str:
    """Returns the path of a prim's parent, which is empty for a top-level prim."""
    return path.rpartition("/")[0]


def ancestors(path: str) -> Iterator[str]:
    """Yields the paths of a prim's ancestors, nearest first."""
    while path := parent_of(path):
        yield path


class Vehicles:
    """The rigid bodies and the vehicle roots of a scene.

    A stage may hold several vehicles at any depth, and nothing marks their roots, so they are inferred.
    """

    def __init__(self, scene: Scene, scope_paths: list[str]) -> None:
        """Takes the paths of the controllers and their like, whose parents claim to be roots."""
        self.bodies = {path for path, prim in scene.prims.items() if RIGID_BODY in prim.schemas}
        self._above_bodies = {path for body in self.bodies for path in ancestors(body)}
        self._roots = {parent_of(path) for path in scope_paths if self.can_be_root(parent_of(path))}

    def can_be_root(self, path: str) -> bool:
        """Says whether a prim is top-level, or holds rigid bodies without being part of one."""
        if path.count("/") == 1:
            return True
        return path in self._above_bodies and self.bodies.isdisjoint((path, *ancestors(path)))

    def root_of(self, path: str) -> str:
        """Returns the nearest prim above that has a controller or its like, or else the nearest that could."""
        candidates = [above for above in ancestors(path) if self.can_be_root(above)]
        return next((above for above in candidates if above in self._roots), candidates[0] if candidates else path)
