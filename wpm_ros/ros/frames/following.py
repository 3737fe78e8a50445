"""Explaining why a prim that follows a TF frame has no pose."""

from wpm_ros.bodies.follower import Follower
from wpm_ros.bodies.transform_buffer import TransformBuffer
from wpm_ros.core.timing import NS_PER_S

_OTHER_EPOCH_S = 1e6


def missing_transform(follower: Follower, buffer: TransformBuffer, now_ns: int, world: str) -> str:
    """What the follower is waiting for at the scene time `now_ns`, and the likely cause."""
    name, reference = follower.frame, follower.reference.name
    wanted = f"waiting for the transform from {reference} to {name}"
    chain = buffer.chain(name, reference)
    if chain and chain.moving:
        latest_s, now_s = chain.span_ns()[1] / NS_PER_S, (now_ns + buffer.origin_ns) / NS_PER_S
        hint = "; does its publisher have use_sim_time set?" if abs(latest_s - now_s) > _OTHER_EPOCH_S else ""
        return f"{wanted}: the latest is stamped {latest_s:.3f} s, and the clock is at {now_s:.3f} s{hint}"
    root = buffer.ancestry(name)[-1]
    if root == name:
        return f"{wanted}: nothing on /tf or /tf_static gives {name} a parent"
    hint = f"; if that is the scene's origin, set world_frame:={root}" if reference == world else ""
    return f"{wanted}: the root of its tree is {root}{hint}"
