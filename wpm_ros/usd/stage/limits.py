"""How large a scene may be. Each limit is checked on counts, before anything of that size is allocated."""

from typing import NamedTuple

from wpm_ros.core.errors import SceneError


class Limit(NamedTuple):
    most: int
    what: str
    advice: str

    def check(self, count: int, prim: str) -> None:
        if count > self.most:
            raise SceneError(f"{prim}: at least {count:,} {self.what}; the limit is {self.most:,}. {self.advice}")


PRIMS = Limit(2_000_000, "prims, counting those inside instances", "Deactivate parts, or use a PointInstancer.")
INSTANCES = Limit(4_000_000, "instances", "Deactivate or merge parts that the sensors do not need.")
TRIANGLES = Limit(50_000_000, "triangles, counting instanced ones once", "Make repeated parts instanceable.")
KEYS = Limit(10_000_000, "animation keys", "Shorten the animation, or animate fewer things.")
CONCAVE_CORNERS = 20_000
INSTANCER_DEPTH = 32


class Budget:
    """A running total under a limit."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._spent = 0

    def check(self, count: int, prim: str) -> None:
        self._limit.check(self._spent + count, prim)

    def spend(self, count: int, prim: str) -> None:
        self.check(count, prim)
        self._spent += count
