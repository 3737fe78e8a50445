"""Small scenes with one vehicle, and ways to read its sensors."""

import numpy as np
from pxr import Gf, Sdf

import stages
from wpm_ros.sensors.camera.config import CameraConfig
from wpm_ros.sensors.navigation.config import ImuConfig
from wpm_ros.sensors.vehicle import configs
from wpm_ros.sensors.vehicle.schemas import SCENE

BODY = "/World/Body"
SENSOR = "/World/Body/Sensor"
ORIGIN = (47.747944, -122.163917, 5.02)


def body_stage(position=(0, 0, 0), rotation=(0, 0, 0), path=None, **site):
    stage = stages.new_stage(path)
    stages.add_xform(stage, BODY, position, rotation).AddAppliedSchema("PhysicsRigidBodyAPI")
    if site:
        physics = stage.DefinePrim("/World/Physics", "PhysicsScene")
        physics.AddAppliedSchema(SCENE.name)
        stages.author(physics, configs.SceneAttributes, site)
    return stage


def mount(stage, config_type, position=(0, 0, 0), rotation=(0, 0, 0), path=SENSOR, **values):
    return stages.add_sensor(stage, path, "Sphere", config_type, values, position, rotation)


def exact_imu(stage, position=(0, 0, 0), rotation=(0, 0, 0), **values):
    mount(stage, ImuConfig, position, rotation, **{"accNoise": 0, "gyroNoise": 0} | values)
    return stage


def camera(stage, config_type=CameraConfig, position=(0, 0, 0), path=SENSOR, lens=None, **values):
    """It looks along +X. `lens` has the Camera prim's own attributes, and by default 90 degrees of view."""
    prim = stages.add_sensor(stage, path, "Camera", config_type, {"rate": 10} | values, position)
    for name, value in ({"focalLength": 10, "horizontalAperture": 20} | (lens or {})).items():
        prim.GetAttribute(name).Set(value)
    return prim


def set_float(prim, name, value):
    prim.CreateAttribute(name, Sdf.ValueTypeNames.Float).Set(value)


def series(frames, channel):
    return np.array([frame[channel] for frame in frames])


def seconds(frames):
    return np.array([frame.end_ns for frame in frames]) / 1e9


def dead_reckon(frames, pose, velocity=(0, 0, 0)):
    """Trapezoidal strapdown integration from the first frame, with USD's own rotation arithmetic."""
    rotation, position, velocity = pose[:3, :3], pose[:3, 3], np.array(velocity, float)
    forces, rates = series(frames, "linear_acceleration"), series(frames, "angular_velocity")
    positions = [position]
    for index, step in enumerate(np.diff(seconds(frames))):
        before = rotation @ forces[index]
        turn = (rates[index] + rates[index + 1]) / 2 * step
        if angle := np.linalg.norm(turn):
            rotation = rotation @ np.array(Gf.Matrix3d(Gf.Rotation(Gf.Vec3d(*turn / angle), np.degrees(angle)))).T
        acceleration = (before + rotation @ forces[index + 1]) / 2 - (0, 0, 9.81)
        positions.append(positions[-1] + velocity * step + acceleration * step**2 / 2)
        velocity += acceleration * step
    return np.array(positions)
