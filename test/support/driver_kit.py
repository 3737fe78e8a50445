"""Scenes and small readers that the driver's tests share. Every scene has a wall that faces the origin from x = 10."""

import math
import subprocess
import sys
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from pxr import Sdf
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage

import stages
from stages import saved, wall_stage
from wpm_ros.ros.frames.frame_tree import transform_message
from wpm_ros.sensors.base.ros.messages import nanoseconds, time_message
from wpm_ros.sensors.lidar.profile.config import LidarConfig

MS = 1_000_000
FIRE_TIMES_S = np.array([0.0, 0.02, 0.04, 0.06, 0.08])
AZIMUTHS_DEG = np.array([-20.0, -10.0, 0.0, 10.0, 20.0])
FAN = {
    "scanType": "solidState",
    "returnProcessingMode": "directMaterial",
    "maxReturns": 1,
    "jitterAzimuthStdDevDeg": 0.0,
    "firingPattern.p001.azimuthDeg": AZIMUTHS_DEG,
    "firingPattern.p001.elevationDeg": [0.0] * 5,
    "firingPattern.p001.fireTimeNs": [round(time_s * 1e9) for time_s in FIRE_TIMES_S],
    "firingPattern.p001.channelId": [1, 2, 3, 4, 5],
}
WPM = [sys.executable, "-m", "wpm_ros.cli.main"]


def add_fan(stage, path, position=(0, 0, 0), **values):
    """A noiseless 10 Hz lidar of five level rays."""
    return stages.add_sensor(stage, path, "OmniLidar", LidarConfig, FAN | values, position)


def make_body(prim, **values):
    kinds = {str: Sdf.ValueTypeNames.String, bool: Sdf.ValueTypeNames.Bool, float: Sdf.ValueTypeNames.Double}
    for name, value in values.items():
        prim.CreateAttribute(f"wpm:{name}" if name == "frame_id" else f"wpm:body:{name}", kinds[type(value)]).Set(value)
    return prim


def fan_scene(folder, *names, **values):
    stage = wall_stage(folder / "scene.usda")
    for name in names or ["Lidar"]:
        add_fan(stage, f"/World/{name}", **values)
    return saved(stage)


def points(cloud):
    formats = {2: "u1", 4: "u2", 6: "u4", 7: "f4", 8: "f8"}
    layout = {field.name: (formats[field.datatype], field.offset) for field in cloud.fields}
    names, (kinds, offsets) = list(layout), zip(*layout.values(), strict=True)
    dtype = np.dtype({"names": names, "formats": kinds, "offsets": offsets, "itemsize": cloud.point_step})
    return np.frombuffer(cloud.data, dtype)


def stamps_ms(messages):
    return [nanoseconds(message.header.stamp) / MS for message in messages]


def tick(driver, time_ns):
    driver.publish("/clock", Clock(clock=time_message(time_ns)))


def send_tf(driver, parent, child, time_ns, position, yaw=0.0, topic="/tf"):
    rotation = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
    driver.publish(topic, TFMessage(transforms=[transform_message(time_ns, parent, child, position, rotation)]))


def links(tf_messages):
    """The latest transform of each (parent, child)."""
    return {(item.header.frame_id, item.child_frame_id): item for message in tf_messages for item in message.transforms}


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def status(driver, name, condition=lambda _: True):
    """The next report on the node `name` that meets `condition`, with its level as a word."""
    levels = {DiagnosticStatus.OK: "ok", DiagnosticStatus.WARN: "warn", DiagnosticStatus.ERROR: "error"}
    if not hasattr(driver, "reports"):
        driver.reports = driver.subscribe("/diagnostics")
    start = len(driver.reports)

    def found():
        items = (item for report in driver.reports[start:] for item in report.status if item.name == name)
        plain = (
            {"level": levels[item.level], "message": item.message, **{pair.key: pair.value for pair in item.values}}
            for item in items
        )
        return next(filter(condition, plain), None)

    driver.wait_for(found, f"a report on {name}")
    return found()


def linger(driver, seconds=0.3):
    """Gives messages that should not come the time to."""
    end_s = time.monotonic() + seconds
    driver.wait_for(lambda: time.monotonic() > end_s)


def run_wpm(*words, env=None):
    return subprocess.run([*WPM, *map(str, words)], env=env, capture_output=True, text=True, timeout=300, check=False)


def intercept_captures(monkeypatch, folder, code):
    """Has drivers that start from now on run `code` before each real capture, with `job` in scope."""
    (folder / "sitecustomize.py").write_text(
        "import pathlib, time\n"
        "from wpm_ros.engine.sensor import Job\n"
        f"def run(job, *trace, original=Job.make_frame):\n    exec({code!r})\n    return original(job, *trace)\n"
        "Job.make_frame = run\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
