"""Writes an actor's path as time samples."""

import math

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Placement
from wpm_ros.scene.data import Problem
from wpm_ros.usd.authoring.new_layer import Prim

_LOOPED_S = 3600.0
"""A stage has only one period, so each actor's rounds are written out for this long."""
_MOST_KEYS = 20_000
_JUMP_S = 1e-5


def write_path(prim: Prim, actor: Placement, problems: list[Problem]) -> None:
    """Animates a prim along an actor's waypoints."""
    keys = {waypoint.time_s: waypoint.pose for waypoint in actor.path}
    period_s = actor.path[-1].time_s
    if actor.loops and len(keys) > 1 and period_s > 2 * _JUMP_S:
        rounds = max(1, min(math.ceil(_LOOPED_S / period_s), _MOST_KEYS // len(keys)))
        keys = _repeated(keys, period_s, rounds)
        problems.append(actor.source.problem("note", f"{actor.name} repeats its path for {rounds * period_s:.0f} s"))
    prim.set("xformOp:translate", "double3", samples={time_s: pose.position for time_s, pose in keys.items()})
    prim.set("xformOp:orient", "quatd", samples={time_s: pose.rotation for time_s, pose in keys.items()})
    prim.set("xformOpOrder", "token[]", ["xformOp:translate", "xformOp:orient"], uniform=True)


def _repeated(keys: dict[float, Pose], period_s: float, rounds: int) -> dict[float, Pose]:
    """Returns several rounds of a path. One that does not end where it starts jumps back."""
    first, last = keys[min(keys)], keys[period_s]
    one_round = {0.0: first} | {time_s: pose for time_s, pose in keys.items() if time_s < period_s}
    if last != first:
        one_round[period_s - _JUMP_S] = last
    repeated = {index * period_s + time_s: pose for index in range(rounds) for time_s, pose in one_round.items()}
    return repeated | {rounds * period_s: last}
