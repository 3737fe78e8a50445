"""Building standard messages from nanoseconds and NumPy arrays, without a node."""

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from numpy.typing import ArrayLike, NDArray
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from wpm_ros.core.rotations import quaternion_from_matrix
from wpm_ros.core.timing import NS_PER_S

_POINT_FIELD_TYPES = {
    np.dtype(name): getattr(PointField, name.upper())
    for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")
}


def time_message(time_ns: int) -> Time:
    # A negative `stamp_offset` can lead before time zero, and rclcpp throws on such a stamp.
    sec, nanosec = divmod(max(int(time_ns), 0), NS_PER_S)
    return Time(sec=sec, nanosec=nanosec)


def nanoseconds(time: Any) -> int:
    """The nanoseconds of a Time or a Duration message."""
    return int(time.sec * NS_PER_S + time.nanosec)


def header(time_ns: int, frame_id: str) -> Header:
    message = Header()
    set_header(message, time_ns, frame_id)
    return message


def set_header(message: Header, time_ns: int, frame_id: str) -> None:
    """Fills in a header. A message makes all its parts even if it is given them, so filling those costs half."""
    message.stamp.sec, message.stamp.nanosec = divmod(max(int(time_ns), 0), NS_PER_S)
    message.frame_id = frame_id


def set_xyz(message: Point | Vector3, values: ArrayLike) -> None:
    message.x, message.y, message.z = np.asarray(values, np.float64).tolist()


def set_xyzw(message: Quaternion, xyzw: ArrayLike) -> None:
    message.x, message.y, message.z, message.w = np.asarray(xyzw, np.float64).tolist()


def vector3(values: ArrayLike) -> Vector3:
    x, y, z = np.asarray(values, np.float64).tolist()
    return Vector3(x=x, y=y, z=z)


def quaternion(xyzw: ArrayLike) -> Quaternion:
    x, y, z, w = np.asarray(xyzw, np.float64).tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def pose(position: ArrayLike, xyzw: ArrayLike) -> Pose:
    message = Pose()
    set_xyz(message.position, position)
    set_xyzw(message.orientation, xyzw)
    return message


def pose_from_matrix(transform: NDArray[np.float64]) -> Pose:
    return pose(transform[:3, 3], quaternion_from_matrix(transform[:3, :3]))


def fill(field: "array.array[Any]", values: ArrayLike) -> None:
    """Appends `values`, flattened, to a message's numeric array field. Assigning would convert them one by one."""
    field.frombytes(np.ascontiguousarray(values, field.typecode).reshape(-1).view(np.uint8).data)


def point_cloud(cloud_header: Header, points: NDArray[np.void], *, is_dense: bool) -> PointCloud2:
    """A cloud with the fields, offsets and padding of a structured array: [points], or [rows, columns] if organised."""
    height, width = points.shape if points.ndim == 2 else (1, len(points))
    layout: Any = points.dtype.fields
    message = PointCloud2(
        header=cloud_header,
        height=height,
        width=width,
        fields=[
            PointField(
                name=name,
                offset=offset,
                datatype=_POINT_FIELD_TYPES[dtype.base],
                count=dtype.itemsize // dtype.base.itemsize,
            )
            for name, (dtype, offset) in layout.items()
        ],
        point_step=points.itemsize,
        row_step=points.itemsize * width,
        is_dense=is_dense,
    )
    # Copied as opaque records, since NumPy leaves the padding of a structured copy uninitialised.
    fill(message.data, np.ascontiguousarray(points.view(f"V{points.itemsize}")).view(np.uint8))
    return message
