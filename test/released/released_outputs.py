"""Runs the demo, and compares each sensor's frames and each topic of its bag with the record in `outputs.json`.

A source is a sensor's name or a topic. Its fields are its channels, params or message fields, each a list of the
arrays that successive captures gave. Running this file writes the record again; README.md says when to.
"""

import argparse
import dataclasses
import hashlib
import json
import platform
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from rosbags.highlevel import AnyReader

from wpm_ros import Simulation
from wpm_ros.cli.main import main

RECORD = Path(__file__).with_name("outputs.json")
DEMO = [Path(__file__).parents[2] / "resource/demo/demo.usda", Path(__file__).with_name("released_demo.usda")]

_SEED = 7
_SAMPLE_SIZE = 4
_SINGLE_TOLERANCE = 1e-5
_DOUBLE_TOLERANCE = 1e-9
"""Each is relative to a value's size plus the mean size of its field. Double precision resolves 1 cm of latitude."""
_NOISE_FLOOR = 1e-10
"""What is zero on one machine may be rounding error on another."""
_POINT_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
_PIXEL_TYPES = {"rgb8": "u1", "mono8": "u1", "mono16": "u2", "32FC1": "f4"}


def demo_frames():
    """The fields of each sensor, over one second in the middle of the robot's lap."""
    sources = defaultdict(lambda: defaultdict(list))
    with Simulation(DEMO, device="cpu", seed=_SEED) as simulation:
        simulation.reset(time=12)
        for frame in simulation.step(1):
            values = {channel: frame[channel] for channel in frame.channels}
            values |= {"index": frame.index, "start_ns": frame.start_ns, "end_ns": frame.end_ns, "params": frame.params}
            _add(sources[frame.sensor.rpartition("/")[2]], "", values)
    return sources


def demo_bag(folder):
    """The fields of each topic, over the first second. It needs ROS."""
    bag = folder / "demo"
    status = main(
        ["record", *map(str, DEMO), "--duration", "1", "--device", "cpu", "--seed", str(_SEED), "-o", str(bag)]
    )
    assert status == 0
    sources = defaultdict(lambda: defaultdict(list))
    with AnyReader([bag]) as reader:
        for connection, time_ns, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            fields = sources[connection.topic]
            _add(fields, "", {"bag_time_ns": time_ns, "bag_type": connection.msgtype})
            _add(fields, "", _unpacked(message, connection.msgtype))
            fields["serialized_length"].append(np.array(len(data)))
            fields["serialized"].append(np.frombuffer(data, np.uint8))
    return sources


def machine():
    """Names all that may change the last bit of a result."""
    features = (np.core if np.__version__.startswith("1.") else np._core)._multiarray_umath.__cpu_features__
    vectors = [name for name in ("AVX2", "FMA3", "AVX512F", "AVX512_SKX") if features.get(name)]
    packages = [f"{name} {version(name)}" for name in ("numpy", "warp-lang", "usd-core")]
    python = "python " + ".".join(platform.python_version_tuple()[:2])
    return ", ".join([" ".join([platform.machine(), *vectors]), " ".join(platform.libc_ver()), python, *packages])


def digest(fields, names):
    """A hash of only the named fields, so that a new channel or param leaves it as it is."""
    sha = hashlib.sha256()
    for name in [*names, "serialized"]:
        for array in fields.get(name, ()):
            sha.update(f"{name} {array.dtype} {array.shape}".encode())
            sha.update(array.tobytes())
    return sha.hexdigest()[:16]


def summarise(arrays, places=None):
    """A field's type, its number of values, the mean size of the finite ones, and the values at a few places."""
    values = np.concatenate([array.ravel() for array in arrays])
    if values.dtype.kind == "U":
        return ["text", len(values), None, dict(enumerate(sorted(set(values.tolist()))))]
    finite = np.isfinite(values)
    mean_size = np.abs(values[finite].astype(np.float64)).sum() / max(len(values), 1)
    if places is None:
        places = _telling_places(values, finite)
    sample = {place: _shortest(values[place]) for place in places if place < len(values)}
    return [values.dtype.name, len(values), float(f"{mean_size:.12g}"), sample]


def differences(recorded, fields):
    """A sentence for each field that differs from its recorded summary by more than rounding."""
    found = []
    for name, (kind, count, mean_size, sample) in recorded.items():
        if name not in fields:
            found.append(f"{name} is gone")
            continue
        new_kind, new_count, new_mean_size, new_sample = summarise(fields[name], list(map(int, sample)))
        old, new = list(sample.values()), list(new_sample.values())
        if (kind, count) != (new_kind, new_count):
            found.append(f"{name} had {count} values of {kind}, and has {new_count} of {new_kind}")
        elif not (_are_close(old, new, kind, mean_size) if kind.startswith("float") else old == new):
            found.append(f"{name} at {', '.join(sample)} was {old}, and is {new}")
        elif kind != "text" and not _are_close(mean_size, new_mean_size, kind, mean_size):
            found.append(f"{name} had a mean size of {mean_size}, and has {new_mean_size}")
    return found


def _are_close(old, new, kind, mean_size):
    tolerance = _DOUBLE_TOLERANCE if kind == "float64" else _SINGLE_TOLERANCE
    return np.allclose(new, old, rtol=tolerance, atol=tolerance * mean_size + _NOISE_FLOOR)


def _telling_places(values, finite):
    """Spread over the values that are not zero, and with no value twice."""
    candidates = np.flatnonzero(finite & (values != 0))
    if not len(candidates):
        return []
    # Steps of the golden ratio do not fall in step with an array's rows or columns.
    fractions = np.arange(1, _SAMPLE_SIZE + 1) * 0.6180339887 % 1
    places = candidates[(fractions * len(candidates)).astype(int)]
    _, firsts = np.unique(values[places], return_index=True)
    return sorted(places[firsts].tolist())


def _shortest(value):
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def _add(fields, name, value):
    """Files each leaf of a nested value under its dotted name."""
    if dataclasses.is_dataclass(value):
        value = _message_fields(value)
    if isinstance(value, Mapping):
        for key, inner in value.items():
            _add(fields, f"{name}.{key}".lstrip("."), inner)
    elif isinstance(value, list | tuple) and any(map(dataclasses.is_dataclass, value)):
        for inner in value:
            _add(fields, name, inner)
    else:
        array = np.array(value)
        fields[name].append(np.array(repr(value)) if array.dtype == object else array)


def _message_fields(message):
    names = [field.name for field in dataclasses.fields(message)]
    return {name: getattr(message, name) for name in names if name.islower() and not name.startswith("_")}


def _unpacked(message, type_name):
    """Points and pixels become numbers, since a tolerance means nothing for their bytes."""
    values = _message_fields(message)
    if type_name == "sensor_msgs/msg/Image":
        values["data"] = message.data.view(_PIXEL_TYPES[message.encoding])
    if type_name == "sensor_msgs/msg/PointCloud2":
        layout = {field.name: (_POINT_TYPES[field.datatype], field.offset) for field in message.fields}
        formats, offsets = zip(*layout.values(), strict=True)
        point = np.dtype(
            {"names": list(layout), "formats": formats, "offsets": offsets, "itemsize": message.point_step}
        )
        values["data"] = {name: message.data.view(point)[name] for name in layout}
    return values


def _write_record():
    parser = argparse.ArgumentParser(description="Adds this machine's hashes, and records the named sources afresh.")
    parser.add_argument("sources", nargs="*", help="a sensor such as Lidar, or the start of topics such as /lidar")
    chosen = tuple(parser.parse_args().sources)
    record = json.loads(RECORD.read_bytes())
    sources = demo_frames()
    if find_spec("rclpy"):
        with tempfile.TemporaryDirectory() as folder:
            sources |= demo_bag(Path(folder))
    for word in chosen:
        if not any(name.startswith(word) for name in sources):
            sys.exit(f"{word} is none of {', '.join(sources)}")

    for name, fields in sources.items():
        if name.startswith(chosen):
            summaries = {field: summarise(arrays) for field, arrays in fields.items() if field != "serialized"}
            record[name] = {"hashes": {}, "fields": summaries}
        elif name not in record:
            continue
        elif found := differences(record[name]["fields"], fields):
            sys.exit(f"{name} has changed, so name it if that is meant: {found[0]}")
        new_hash = digest(fields, record[name]["fields"])
        if record[name]["hashes"].setdefault(machine(), new_hash) != new_hash:
            sys.exit(f"the bytes of {name} have changed, so name it if that is meant")
    RECORD.write_text(_as_json(record, depth=3) + "\n", encoding="utf-8")


def _as_json(value, depth):
    """One field a line, so that a change reads well in a diff."""
    if depth == 0:
        return json.dumps(value, separators=(",", ":"))
    lines = [f"{json.dumps(key)}: {_as_json(inner, depth - 1)}" for key, inner in value.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


if __name__ == "__main__":
    _write_record()
