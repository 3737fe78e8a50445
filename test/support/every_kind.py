"""A small scene with one small sensor of every kind, and what any edit of one has to satisfy."""

import numpy as np

import stages
from wpm_ros import ConfigError
from wpm_ros.attributes.config import INSTANCE
from wpm_ros.core.resources import resource_path
from wpm_ros.engine import loading
from wpm_ros.engine.engine import Engine
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.camera.config import CameraConfig, ThermalCameraConfig
from wpm_ros.sensors.generic.config import GenericConfig
from wpm_ros.sensors.kinds import KINDS
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig
from wpm_ros.sensors.navigation.config import BarometerConfig, GpsConfig, ImuConfig, MagnetometerConfig

_ROWS = {"azimuthDeg": [0, 1], "elevationDeg": [-5, 5], "fireTimeNs": [0, 1000], "channelId": [1, 2]}
_MOUNTED = {"free_mount": True}
_LOCATED = {"free_mount": True, "geodetic_origin": [52, 4, 0]}
_SMALL_IMAGE = {"free_mount": True, "width": 16, "height": 12}

SENSORS = {
    LidarConfig: ("OmniLidar", {"rotPatternFiringResDeg": 10} | {f"firingPattern.p001.{k}": _ROWS[k] for k in _ROWS}),
    CoreLidarConfig: (
        "OmniLidar",
        {"rotPatternFiringResDeg": 10} | {f"emitterState.s001.{k}": _ROWS[k] for k in _ROWS},
    ),
    AcousticConfig: ("OmniAcoustic", {"azSpanDeg": 10, "elSpanDeg": 10, "raysPerDeg": 1}),
    GenericConfig: ("OmniGeneralSensor", {"gridPatterns.ray.numRows": [3], "gridPatterns.ray.numCols": [5]}),
    ImuConfig: ("Sphere", _MOUNTED),
    MagnetometerConfig: ("Sphere", _LOCATED),
    BarometerConfig: ("Sphere", _LOCATED),
    GpsConfig: ("Sphere", _LOCATED),
    CameraConfig: ("Camera", _SMALL_IMAGE),
    ThermalCameraConfig: ("Camera", _SMALL_IMAGE),
}

PATHS = {f"/World/Robot/{kind.config_type.__name__}": kind.config_type for kind in KINDS}
"""A kind that `SENSORS` lacks fails in `load`."""


def load(device):
    stage = stages.new_stage()
    stages.add_ground(stage, "asphalt")
    stages.add_sheet(stage, "/World/Pane", (1, 0, 1), (1, 1), "clear_glass")
    stages.add_box(stage, "/World/Box", (3, 0, 1), 2, "steel")
    stages.add_xform(stage, "/World/Robot", {0: (0, 0, 1), 10: (-1, 0, 1)}, {0: (0, 0, 0), 10: (0, 0, 20)})
    for path, config_type in PATHS.items():
        type_name, values = SENSORS[config_type]
        prim = stages.add_sensor(stage, path, type_name, config_type, values)
        if config_type is GenericConfig:
            prim.GetReferences().AddReference(str(resource_path("presets", "radar_77ghz.usda")))
    engine = Engine(loading.load(stage), device=device)
    running = [path for path, sensor in engine.sensors.items() if sensor.model]
    assert running == list(PATHS), [str(problem) for problem in engine.problems]
    return engine


def declarations(config_type):
    """By concrete name, on the built-in instances."""
    by_name = {}
    for name, declared in config_type.declarations().items():
        instances = config_type.model_fields[name.partition(".")[0]].default if INSTANCE in name else [""]
        by_name |= {name.replace(INSTANCE, instance): declared for instance in instances}
    return by_name


def next_frame(sensor):
    """The first whole capture after a reset, if there is one."""
    sensor.reset(0, 0)
    due_ns = sensor.next_due_ns()
    return None if due_ns is None else sensor.due(due_ns, keep=1)[-1].run()


def check_edit(sensor, changes):
    """Returns the refusal, if any. The sensor ends as it began."""
    model, before = sensor.model, sensor.values()
    try:
        edited = sensor.prepare(changes)
    except ConfigError as error:
        assert sensor.model is model and sensor.values() == before
        return str(error)
    try:
        sensor.commit(edited)
        after = sensor.values()
        assert all(after[name] == value for name, value in before.items() if name not in changes)
        for name, value in changes.items():
            assert _is_same(after[name], value), f"{name} is {after[name]!r}, not {value!r}"
        frame = next_frame(sensor)
        for name in frame.channels if frame else ():
            numbers = frame[name][frame[name] != np.inf] if name == "depth" else frame[name]  # Infinite in the sky.
            assert numbers.dtype.kind != "f" or np.isfinite(numbers).all(), f"{name} is not finite"
    finally:
        sensor.commit(model)
    return None


def _is_same(accepted, given):
    accepted, given = np.ravel(accepted), np.ravel(given)
    if len(accepted) == 2 and len(given) == 1 and accepted.dtype.kind == "f":
        given = np.append(given, 1)  # A plain number for a fraction.
    if accepted.dtype.kind == "f":
        return accepted.shape == given.shape and np.allclose(accepted, given, rtol=1e-6, atol=1e-44)
    return accepted.tolist() == given.tolist()
