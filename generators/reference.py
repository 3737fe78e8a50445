"""The attribute tables of docs/reference, from the declarations."""

import json
from collections.abc import Iterable
from typing import Any

from generators.usd_plugin import instance_groups
from wpm_ros.attributes.config import INSTANCE, Config
from wpm_ros.attributes.fields import Attribute
from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.robot_config import JointConfig, RobotConfig
from wpm_ros.sensors.base.scheduling import SHARED_PREFIX
from wpm_ros.sensors.base.schema import Schema
from wpm_ros.sensors.kinds import KINDS, SCHEMAS
from wpm_ros.sensors.vehicle.flight_config import VehicleSettings
from wpm_ros.tracing.weather.config import CloudConfig, WeatherConfig

_NAMES = (
    "The names below are those of ROS parameters, rig files and `Simulation.update`. In USD, put the section's prefix "
    "before a name, and write `:` for `.`. An attribute marked *fixed* cannot change while the sensor runs, and one "
    "marked *presentation* changes only how results are written, so that editing it keeps the capture in progress."
)
_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_SHOWN_ENTRIES = 8


def files() -> dict[str, str]:
    pages = {
        prim.reference_page: _sensor_page(prim.reference_title, kind.config_type, prim.type_name)
        for kind in KINDS
        if (prim := kind.omni_prim)
    }
    pages["nexus.md"] = _page("Vehicle component schemas", _NAMES, *map(_nexus_section, SCHEMAS.values()))
    pages["bodies.md"] = _page(
        "Body attributes",
        f"Any prim can carry these, a sensor too. Applying `{BodyConfig.api_schema}` is optional.",
        _table(BodyConfig.declarations().values(), usd_names=True),
        "## Robots",
        f"Any of these makes a prim a robot. Applying `{RobotConfig.api_schema}` is optional.",
        _table(RobotConfig.declarations().values(), usd_names=True),
        "## Joints",
        f"A robot's UsdPhysics joints can carry these. Applying `{JointConfig.api_schema}` is optional.",
        _table(JointConfig.declarations().values(), usd_names=True),
        "## Multirotors",
        "A vehicle's root prim can carry these.",
        _table(VehicleSettings.declarations().values(), usd_names=True),
    )
    pages["weather.md"] = _page(
        "Weather attributes",
        f"Any prim can carry these. Applying `{WeatherConfig.api_schema}` is optional. A rig, ROS and Python leave out "
        f"the prefix `{WeatherConfig.usd_prefix}`.",
        _table(WeatherConfig.declarations().values(), usd_names=True),
        "## Clouds",
        f"Any of these makes an Xform a cloud. Applying `{CloudConfig.api_schema}` is optional.",
        _table(CloudConfig.declarations().values(), usd_names=True),
    )
    return pages


def _page(title: str, *blocks: str) -> str:
    notice = "<!-- Written by `make generate`, from the attribute declarations in wpm_ros. -->"
    return "\n\n".join([notice, f"# {title}", *blocks]) + "\n"


def _sensor_page(title: str, config_type: type[Config], prim_type: str) -> str:
    sections: dict[str, list[Attribute]] = {SHARED_PREFIX: [], config_type.usd_prefix: [], "wpm:": []}
    for item in config_type.declarations().values():
        if INSTANCE not in item.name:
            sections[item.usd_name.removesuffix(item.name.replace(".", ":"))].append(item)
    scheduling, model, settings = sections.values()
    blocks = [
        f"These belong to an `{prim_type}` prim that applies `{config_type.api_schema}`.",
        _NAMES,
        *_section("Identity and schedule", f"The prefix is `{SHARED_PREFIX}`.", scheduling),
        *_section("Model", f"The prefix is `{config_type.usd_prefix}`.", model),
    ]
    for name, group, instances in instance_groups(config_type):
        built_in = f" `{'`, `'.join(instances)}` is built in." if instances else ""
        blocks += _section(
            f"Each `{name}`",
            f"The prefix is `{config_type.usd_prefix}`. Applying `{group.api_schema}:{INSTANCE}` adds one.{built_in}",
            [item for item in config_type.declarations().values() if item.name.startswith(f"{name}.{INSTANCE}.")],
        )
    return _page(title, *blocks, *_section("Settings of wpm_ros", "The prefix is `wpm:`.", settings))


def _section(title: str, introduction: str, attributes: Iterable[Attribute]) -> list[str]:
    return [f"## {title}", introduction, _table(attributes)]


def _nexus_section(schema: Schema) -> str:
    target = f"`{schema.applies_to}` prims" if schema.applies_to else "any prim"
    role = f" Its role is {schema.role}." if schema.role else ""
    blocks = [f"## {schema.name}", f"{schema.doc} It applies to {target}.{role}"]
    if schema.attributes:
        blocks += ["The prefix is `nexus:`.", _table(schema.attributes)]
    if schema.relationships:
        rows = [f"| `{name}` | {doc} |" for name, doc in schema.relationships.items()]
        blocks.append("\n".join(["| Relationship | Meaning |", "|---|---|", *rows]))
    if schema.settings:
        blocks += ["The sensor also reads these settings of wpm_ros, whose prefix is `wpm:`.", _table(schema.settings)]
    return "\n\n".join(blocks)


def _table(attributes: Iterable[Attribute], *, usd_names: bool = False) -> str:
    lines = ["| Name | Type | Default | Unit | Values | Meaning |", "|---|---|---|---|---|---|"]
    for item in attributes:
        bounds = [f"{_SIGNS[kind]} {limit:.10g}" for kind, limit in item.bounds.items()]
        cells = (
            f"`{item.usd_name if usd_names else item.name}`",
            item.usd_type,
            _default(item.default),
            item.unit,
            ", ".join([*(f"`{choice}`" for choice in item.choices), *bounds]),
            item.doc + " *Fixed.*" * item.read_only + " *Presentation.*" * item.presentation,
        )
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


def _default(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, tuple) and len(value) > _SHOWN_ENTRIES:
        return f"`{json.dumps(value[:3])[:-1]}, ...]` ({len(value)} entries)"
    return f"`{json.dumps(value)}`"
