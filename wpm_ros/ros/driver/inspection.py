"""The service that tells what the driver simulates: its sensors, settings, labels, objects and rotors."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from wpm_ros.engine.engine import Engine
from wpm_ros.engine.settings import settings_of
from wpm_ros.ros.driver.editor import Editor


def inspect(editor: Editor, request: Any, response: Any) -> None:
    """Answers `~/inspect` with the JSON of what `Simulation` would return."""
    with editor.timeline.lock:
        value = _value_of(editor.engine, request.member, request.path)
    response.json = json.dumps(value, ensure_ascii=False, default=lambda array: np.asarray(array).tolist())
    if request.member == "config" and (part := editor.part(request.path)):
        response.node = part.get_fully_qualified_name()


def _value_of(engine: Engine, member: str, path: str) -> Any:
    match member:
        case "sensors":
            return [definition.path for definition in engine.definitions]
        case "config":
            return settings_of(engine, path)[1]
        case "labels":
            return engine.world.tables.label_names()
        case "objects":
            return [asdict(found) for found in engine.objects.listed(engine.time_ns).values()]
        case "rotors":
            frame = engine.fleet().rotor_frame(engine.path_of(path))
            channels = {name: frame[name] for name in frame.channels}
            return {"path": frame.sensor, "time_ns": frame.end_ns, "channels": channels, **frame.params}
    raise ValueError(f"the member should be sensors, config, labels, objects or rotors, not {member!r}")
