"""Small lidars for tests of what the kernels do."""

import numpy as np

from stages import add_box, add_mesh, add_sensor, add_xform, new_stage
from wpm_ros import Simulation
from wpm_ros.sensors.lidar.profile.config import LidarConfig

LIDAR = "/World/Lidar"
CARRIED = "/World/Robot/Lidar"
QUIET = {"jitterAzimuthStdDevDeg": 0, "detectorNoiseVariance": 0}


def rows(azimuths=0, elevations=0, times_ns=0, channels=None, pattern="p001"):
    """Returns the attributes of one firing pattern, with its arguments broadcast against each other."""
    columns = [np.atleast_1d(column) for column in np.broadcast_arrays(azimuths, elevations, times_ns)]
    channels = np.arange(1, len(columns[0]) + 1) if channels is None else np.asarray(channels)
    values = columns[0].astype(float), columns[1].astype(float), columns[2].astype(int), channels
    names = "azimuthDeg", "elevationDeg", "fireTimeNs", "channelId"
    return {f"firingPattern.{pattern}.{name}": value for name, value in zip(names, values, strict=True)}


def flash(*row_arguments, **values):
    """Returns a noiseless solid-state lidar, which by default has one ray straight ahead."""
    return QUIET | {"scanType": "solidState"} | rows(*row_arguments) | values


def spinner(elevations=0, resolution=1, **values):
    """Returns a noiseless rotary lidar with one row for each elevation."""
    return QUIET | {"rotPatternFiringResDeg": resolution} | rows(0, elevations) | values


def add_lidar(stage, values, path=LIDAR, **pose):
    """Authors a WPM lidar with these attributes."""
    return add_sensor(stage, path, "OmniLidar", LidarConfig, values, **pose)


def start(stage, values, device, seed=0, **pose):
    """Authors a lidar and returns a simulation of the stage."""
    add_lidar(stage, values, **pose)
    return Simulation(stage, device=device, seed=seed)


def scan(simulation, **changes):
    """Applies `changes`, and returns the next whole scan."""
    (path,) = simulation.sensors
    simulation.update(path, changes)
    (frame,) = simulation.step(0.1)
    return frame


def ranges(frame):
    """Returns the ranges of a frame with spherical coordinates."""
    return frame["Coordinates"][:, 2]


def directions(azimuths_deg, elevations_deg):
    """Returns the unit vectors at these angles."""
    azimuths, elevations = np.broadcast_arrays(
        np.radians(azimuths_deg, dtype=float), np.radians(elevations_deg, dtype=float)
    )
    return np.stack(
        [np.cos(elevations) * np.cos(azimuths), np.cos(elevations) * np.sin(azimuths), np.sin(elevations)], -1
    )


def as_bytes(frame):
    """Returns the bytes of all a frame's channels."""
    return b"".join(frame[channel].tobytes() for channel in frame.channels)


def robot_in_room(values, position=(0, 0, 0)):
    """Returns a stage with a room of 10 m, and in it a bare robot that carries a lidar at `CARRIED`."""
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), 10)
    add_xform(stage, "/World/Robot", position)
    add_lidar(stage, values, CARRIED)
    return stage


def box_faces(centre, size):
    """Returns the [6, 4, 3] corners of a box's faces, in the order -x, +x, -y, +y, -z, +z."""
    square = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)]) / 2
    faces = np.array([np.roll(square * side, axis, 1)[::side] for axis in range(3) for side in (-1, 1)])
    return faces * size + centre


def tube_faces(radius, height, arc_deg=360):
    """Returns the [faces, 4, 3] corners of an upright tube about the origin, which is open at both ends."""
    rim = radius * directions(np.linspace(1, 1 + arc_deg, 25), 0)
    up = np.array([0, 0, height / 2])
    return np.stack([rim[:-1] - up, rim[1:] - up, rim[1:] + up, rim[:-1] + up], 1)


def add_faces(stage, path, faces):
    """Authors quads as one mesh in which no two share a vertex index, as an STL file has them."""
    return add_mesh(stage, path, np.reshape(faces, (-1, 3)), np.arange(4 * len(faces)).reshape(-1, 4))
