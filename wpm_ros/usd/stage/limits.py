"""These are the limits on a scene's size. Each is checked on counts, before anything of that size is allocated."""

from typing import NamedTuple

from wpm_ros.core.errors import SceneError


class Limit(NamedTuple):
    """A limit is the most that a scene may hold of something, with advice for a scene that holds more."""

    most: int
    what: str
    """What is counted, as a message names it."""
    advice: str

    def check(self, count: int, prim: str) -> None:
        """Raises SceneError, naming `prim`, if `count` is past the limit."""
        if count > self.most:
            raise SceneError(f"{prim}: at least {count:,} {self.what}; the limit is {self.most:,}. {self.advice}")


PRIMS = Limit(2_000_000, "prims, counting those inside instances", "Deactivate parts, or use a PointInstancer.")
INSTANCES = Limit(4_000_000, "instances", "Deactivate or merge parts that the sensors do not need.")
TRIANGLES = Limit(50_000_000, "triangles, counting instanced ones once", "Make repeated parts instanceable.")
KEYS = Limit(10_000_000, "animation keys", "Shorten the animation, or animate fewer things.")
DEFORMING_BYTES = Limit(
    4_000_000_000,
    "bytes of deforming geometry",
    "Shorten the animation, thin out its samples, or deform coarser meshes.",
)
CONCAVE_CORNERS = 20_000
"""The most corners of a concave face, whose triangulation takes quadratic time."""
INSTANCER_DEPTH = 32
"""How deep point instancers may be nested."""


class Budget:
    """A budget is a running total that must stay within a limit."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._spent = 0

    def check(self, count: int, prim: str) -> None:
        """Raises SceneError, naming `prim`, if `count` more would pass the limit."""
        self._limit.check(self._spent + count, prim)

    def spend(self, count: int, prim: str) -> None:
        """Adds `count` to the total, or raises as `check` does."""
        self.check(count, prim)
        self._spent += count
