"""Changing a running driver's world, with the methods that `Simulation` has for it."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Literal

import numpy as np
from geometry_msgs.msg import Point
from numpy.typing import ArrayLike

from wpm_ros import srv
from wpm_ros.core.errors import SceneError
from wpm_ros.sensors.base.ros.messages import pose, time_message

_FAULTS = {"KeyError": KeyError, "ValueError": ValueError, "SceneError": SceneError}


class WorldEdits(ABC):
    """These methods call the driver's services. Each applies at the driver's present time, or raises the reason."""

    def spawn(
        self,
        name: str,
        source: str | os.PathLike[str],
        position: ArrayLike,
        xyzw: ArrayLike = (0, 0, 0, 1),
        *,
        size: ArrayLike | None = None,
        material: str | None = None,
        label: str | None = None,
        dynamic: bool = False,
    ) -> str:
        """Adds an object to the world now, as `Simulation.spawn` does, and returns its prim path."""
        if Path(source).suffix and "://" not in os.fspath(source):
            source = Path(source).expanduser().absolute()
        request = srv.Spawn.Request(
            name=name,
            source=os.fspath(source),
            pose=_pose(name, position, xyzw),
            size=[] if size is None else np.ravel(size).astype(float).tolist(),
            material=material or "",
            label=label or "",
            dynamic=bool(dynamic),
        )
        return str(self._edit("spawn", srv.Spawn, request).path)

    def remove(self, path: str) -> None:
        """Takes a prim and all below it out of the world now."""
        self._edit("remove", srv.Remove, srv.Remove.Request(path=path))

    def set_pose(
        self,
        path: str,
        position: ArrayLike,
        quaternion: ArrayLike = (0, 0, 0, 1),
        *,
        time_ns: int | None = None,
        teleport: bool = False,
        axes: Literal["prim", "ros"] | None = None,
    ) -> None:
        """Puts a prim at a world pose at once. A base stops there, and its odometry does not notice.

        With `time_ns`, any other prim moves there by that time, or with `teleport` jumps then.
        """
        request = srv.SetPose.Request(
            path=path,
            pose=_pose(path, position, quaternion),
            axes=axes or "",
            time=time_message(int(time_ns or 0)),
            teleport=bool(teleport),
        )
        self._edit("set_pose", srv.SetPose, request)

    def move_along(self, path: str, points: ArrayLike, speed: float) -> None:
        """Sends a prim from where it is now through `points` at `speed` in m/s, as `Simulation.move_along` does."""
        array = np.array(points, np.float64)
        if array.ndim != 2 or array.shape[1] not in (2, 3):
            raise ValueError(f"{path}: points should be a list of points, all (x, y, z) or all (x, y)")
        request = srv.MoveAlong.Request(
            path=path,
            points=[Point(**dict(zip("xyz", point, strict=False))) for point in array.tolist()],
            speed=float(speed),
            keep_height=array.shape[1] == 2,
        )
        self._edit("move_along", srv.MoveAlong, request)

    def drive(self, path: str, linear_x: float, angular_z: float, linear_y: float = 0.0) -> None:
        """Commands a base, in m/s and rad/s along its own axes, until the next call or message on its `cmd_vel`."""
        speeds = {"linear_x": float(linear_x), "angular_z": float(angular_z), "linear_y": float(linear_y)}
        self._edit("drive", srv.Drive, srv.Drive.Request(path=path, **speeds))

    @abstractmethod
    def _call(self, name: str, service_type: type, request: Any) -> Any:
        """Calls one of the driver node's services, and returns its response."""

    def _edit(self, name: str, service_type: type, request: Any) -> Any:
        response = self._call(name, service_type, request)
        if not response.success:
            raise _FAULTS[response.fault](response.message)
        return response


def _pose(path: str, position: ArrayLike, xyzw: ArrayLike) -> Any:
    if np.shape(position) != (3,) or np.shape(xyzw) != (4,):
        raise ValueError(f"{path}: the position should be three numbers, and the quaternion x, y, z, w")
    return pose(position, xyzw)
