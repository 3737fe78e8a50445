"""The record of a collision."""

from dataclasses import dataclass

from wpm_ros.core.timing import NS_PER_S


@dataclass(frozen=True)
class Contact:
    """A contact is the start of one collision. Its vectors are in the world frame."""

    time_ns: int
    body: str
    """The prim path of the solid body."""
    other: str
    """The prim path of what it met."""
    position: tuple[float, ...]
    normal: tuple[float, ...]
    """A unit vector that points from `other` into `body`."""
    closing_speed: float
    """How fast the two approached along the normal, in m/s."""

    def __str__(self) -> str:
        where = ", ".join(f"{round(value, 2) + 0.0:.2f}" for value in self.position)
        when = f"{self.time_ns / NS_PER_S:.2f} s"
        return f"at {when}, {self.body} hit {self.other} at {self.closing_speed:.2f} m/s, at ({where})"
