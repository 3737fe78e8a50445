"""Scenes and readings that the acoustic tests share."""

import numpy as np
from pxr import UsdGeom

import stages
from wpm_ros import Simulation
from wpm_ros.acoustic import SignalWayArrays
from wpm_ros.sensors.acoustic.config import AcousticConfig

PATH = "/World/Sonar"
SPEED_MPS = 343.21
STEP_M = SPEED_MPS * 102.4e-6 / 2
QUIET = {"noiseMin": 0.0, "noiseMax": 0.0}
PLAIN = QUIET | {"gainCoeffs": [1.0], "directivityCoeffs": [1.0], "closeRange": 0.0, "bandwidth": 1e6}
"""Leaves only propagation in the envelope."""


def stage_with_sensor(values=None, position=(0, 0, 0)):
    stage = stages.new_stage()
    stages.add_sensor(stage, PATH, "OmniAcoustic", AcousticConfig, values, position)
    return stage


def wall_stage(values=None):
    """A concrete wall 3 m ahead, on asphalt."""
    stage = stage_with_sensor({"frameRate": 10, "elSpanDeg": 60} | (values or {}), (0, 0, 0.5))
    stages.add_ground(stage, "asphalt", 100)
    stages.add_box(stage, "/World/Wall", (3.1, 0, 0.5), (0.2, 3, 1.5), "concrete")
    return stage


def facing_sheet(device, distance, values=None, base="steel"):
    stage = stage_with_sensor(values)
    stages.add_sheet(stage, "/World/Wall", (distance, 0, 0), base=base)
    return Simulation(stage, device=device)


def add_post(stage, position, radius=0.0375, height=1.0, base="pvc"):
    post = UsdGeom.Cylinder.Define(stage, "/World/Post")
    post.CreateRadiusAttr(radius)
    post.CreateHeightAttr(height)
    return stages.label(stages.place(post.GetPrim(), position), base)


def sequence(times, transmitters, groups, channels, name="seq001"):
    arrays = {"eventTimeNs": times, "txSensorId": transmitters, "rxGroupId": groups, "channel": channels}
    return {f"firingSeq.{name}.{leaf}": values for leaf, values in arrays.items()}


def mounts(*positions):
    """Mounts that all listen in the first group."""
    placed = {f"sensorMount.m{number:03}.position": position for number, position in enumerate(positions, 1)}
    return placed | {"rxGroup.g001.receiverIndices": list(range(len(positions)))}


def capture(sim, changes=None):
    if changes:
        sim.update(PATH, changes)
    numerator, denominator = sim.config(PATH)["frameRate"]
    (frame,) = sim.step(denominator / numerator)
    return frame


def envelopes(sim, changes=None):
    """[mounts, channels, samples]."""
    return SignalWayArrays.from_frame(capture(sim, changes)).amplitudes.astype(np.float64)


def envelope(sim, changes=None):
    return envelopes(sim, changes)[0, 0]


def sample_of(path_length_m, step_m=STEP_M):
    return int(path_length_m / (2 * step_m)) - 1


def decibels(ratio):
    return 10 * np.log10(ratio)
