"""Edits of the world as plain data: what a rig's events list, and what one driver process tells the others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Vector = tuple[float, ...]


@dataclass(frozen=True)
class Spawn:
    """The arguments of `Simulation.spawn`."""

    name: str
    source: str
    position: Vector
    xyzw: Vector = (0.0, 0.0, 0.0, 1.0)
    size: Vector | None = None
    material: str | None = None
    label: str | None = None
    dynamic: bool = False
    kind: Literal["spawn"] = "spawn"


@dataclass(frozen=True)
class Remove:
    """The argument of `Simulation.remove`."""

    path: str
    kind: Literal["remove"] = "remove"


@dataclass(frozen=True)
class SetPose:
    """The arguments of `Simulation.set_pose`. With no time, the prim jumps at once."""

    path: str
    position: Vector
    xyzw: Vector = (0.0, 0.0, 0.0, 1.0)
    axes: str | None = None
    time_ns: int | None = None
    teleport: bool = False
    kind: Literal["set_pose"] = "set_pose"


@dataclass(frozen=True)
class MoveAlong:
    """The arguments of `Simulation.move_along`."""

    path: str
    points: tuple[Vector, ...]
    speed: float
    kind: Literal["move_along"] = "move_along"


@dataclass(frozen=True)
class Update:
    """The arguments of `Simulation.update`, with the values still as text. A file among them is in `folder`."""

    path: str
    values: dict[str, Any]
    folder: Path


Order = Spawn | Remove | SetPose | MoveAlong


@dataclass(frozen=True)
class Event:
    """An event is an edit that a rig lists for some time. `label` names its file and line."""

    time_ns: int
    action: Order | Update
    label: str
