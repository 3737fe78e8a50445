"""The codeless USD schema plugin, from the attribute declarations."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args, get_origin

from pxr import Sdf, Usd

from wpm_ros.attributes.config import INSTANCE, Config, Group
from wpm_ros.attributes.fields import Attribute
from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.robot_config import JointConfig, RobotConfig
from wpm_ros.sensors.base.scheduling import SHARED_PREFIX, OmniConfig
from wpm_ros.sensors.kinds import KINDS, SCHEMAS
from wpm_ros.tracing.weather.config import CloudConfig, WeatherConfig


class _AnyModel(OmniConfig):
    usd_prefix = SHARED_PREFIX


@dataclass(frozen=True)
class Schema:
    name: str
    doc: str
    kind: str = "singleApplyAPI"
    base: str = "UsdAPISchemaBase"
    applies_to: str = ""
    built_ins: Iterable[str] = ()
    attributes: Iterable[Attribute] = ()
    relationships: Mapping[str, str] = field(default_factory=dict)


def files() -> dict[str, str]:
    """One plugin a family, so that a family which someone else has registered can be left out."""
    families = {
        "omni": list(_omni_schemas()),
        "nexus": [
            Schema(
                item.name,
                item.doc,
                applies_to=item.applies_to,
                built_ins=item.built_ins,
                attributes=item.attributes,
                relationships=item.relationships,
            )
            for item in SCHEMAS.values()
        ],
        "body": [
            Schema(
                BodyConfig.api_schema,
                "Moves a prim from outside the stage, or reports its motion.",
                applies_to="Xformable",
                attributes=BodyConfig.declarations().values(),
            ),
            Schema(
                RobotConfig.api_schema,
                "Makes a prim a robot, with the links, joints and sensors below it.",
                applies_to="Xformable",
                attributes=RobotConfig.declarations().values(),
            ),
            Schema(
                JointConfig.api_schema,
                "Names a robot's joint, and says what turns it.",
                attributes=JointConfig.declarations().values(),
            ),
            Schema(
                WeatherConfig.api_schema,
                "States the weather of the whole scene.",
                attributes=WeatherConfig.declarations().values(),
            ),
            Schema(
                CloudConfig.api_schema,
                "Makes a prim a cloud of dust, steam or spray.",
                applies_to="Xform",
                attributes=CloudConfig.declarations().values(),
            ),
        ],
    }
    texts = {"plugInfo.json": _json({"Includes": ["*/"]})}
    for family, schemas in families.items():
        texts[f"{family}/plugInfo.json"] = _plug_info(family, schemas)
        texts[f"{family}/generatedSchema.usda"] = _definitions(schemas)
    return texts


def instance_groups(config_type: type[Config]) -> Iterator[tuple[str, type[Group], tuple[str, ...]]]:
    """Each multiple-apply part of a config: its name, its type and its built-in instances."""
    for name, declared in config_type.model_fields.items():
        if get_origin(declared.annotation) is dict:
            yield name, get_args(declared.annotation)[1], tuple(declared.default)


def _omni_schemas() -> Iterator[Schema]:
    yield Schema("OmniSensor", "A sensor, which looks along -Z with +Y up.", "abstractTyped", "UsdGeomXformable")
    yield Schema("OmniSensorEncryptionAPI", "Accepted for compatibility, with no effect.")
    yield Schema(
        "OmniSensorAPI",
        "Which model a sensor runs, and when.",
        attributes=[item for item in _AnyModel.declarations().values() if item.usd_name.startswith(SHARED_PREFIX)],
    )
    for kind in KINDS:
        if not (kind.omni_prim and kind.omni_prim.doc):
            continue
        prim_type, config_type = kind.omni_prim.type_name, kind.config_type
        yield Schema(prim_type, kind.omni_prim.doc, "concreteTyped", _type_name("OmniSensor"))
        declared = list(config_type.declarations().values())
        built_ins = ["OmniSensorAPI", "OmniSensorEncryptionAPI"]
        for name, group, instances in instance_groups(config_type):
            built_ins += [f"{group.api_schema}:{instance}" for instance in instances]
            yield Schema(
                group.api_schema,
                f"One {name} of an {prim_type}.",
                "multipleApplyAPI",
                applies_to=prim_type,
                attributes=[item for item in declared if item.name.startswith(f"{name}.{INSTANCE}.")],
            )
        for name, part in config_type.model_fields.items():
            if api_schema := getattr(part.default, "api_schema", ""):
                built_ins.append(api_schema)
                attributes = [item for item in declared if name in item.name.split(".")[:-1]]
                yield Schema(api_schema, f"The {name} part of an {prim_type}.", attributes=attributes)
                declared = [item for item in declared if item not in attributes]
        yield Schema(
            config_type.api_schema,
            f"The wave propagation model of an {prim_type}.",
            applies_to=prim_type,
            built_ins=built_ins,
            attributes=[item for item in declared if INSTANCE not in item.name],
        )


def _type_name(identifier: str) -> str:
    """USD refuses a type whose name is also its alias."""
    return f"WpmRos{identifier}"


def _plug_info(family: str, schemas: list[Schema]) -> str:
    types = {
        _type_name(schema.name): {
            "alias": {"UsdSchemaBase": schema.name},
            "bases": [schema.base],
            "schemaIdentifier": schema.name,
            "schemaKind": schema.kind,
            **({"apiSchemaCanOnlyApplyTo": [schema.applies_to]} if schema.applies_to else {}),
        }
        for schema in schemas
    }
    plugin = {"Name": f"wpm_ros_{family}", "Type": "resource", "Root": ".", "ResourcePath": "."}
    return _json({"Plugins": [plugin | {"Info": {"Types": types}}]})


def _json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def _definitions(schemas: list[Schema]) -> str:
    layer = Sdf.Layer.CreateAnonymous(".usda")
    layer.comment = "Written by `make generate`, from the attribute declarations in wpm_ros."
    for schema in schemas:
        prim = Sdf.PrimSpec(layer, schema.name, Sdf.SpecifierClass, schema.name * (schema.kind == "concreteTyped"))
        prim.documentation = schema.doc
        if schema.built_ins:
            prim.SetInfo("apiSchemas", Sdf.TokenListOp.CreateExplicit(list(schema.built_ins)))
        if schema.kind.endswith("Typed"):
            _add_xformable_properties(prim)
        for item in schema.attributes:
            _add_attribute(prim, item)
        for name, doc in schema.relationships.items():
            Sdf.RelationshipSpec(prim, name, custom=False).documentation = doc
    return layer.ExportToString().rstrip() + "\n"


def _add_xformable_properties(prim: Sdf.PrimSpec) -> None:
    """A definition has to repeat what it inherits. An Xform has these and nothing more."""
    inherited = Usd.SchemaRegistry().FindConcretePrimDefinition("Xform")
    for name in inherited.GetPropertyNames():
        if source := inherited.GetAttributeDefinition(name):
            attribute = Sdf.AttributeSpec(prim, name, source.GetTypeName(), source.GetVariability())
            for key in ("default", "allowedTokens"):
                if (value := source.GetMetadata(key)) is not None:
                    attribute.SetInfo(key, value)
        else:
            Sdf.RelationshipSpec(prim, name, custom=False)


def _add_attribute(prim: Sdf.PrimSpec, item: Attribute) -> None:
    value_type = Sdf.ValueTypeNames.Find(item.usd_type)
    attribute = Sdf.AttributeSpec(prim, item.usd_name.replace(INSTANCE, "__INSTANCE_NAME__"), value_type)
    attribute.documentation = f"{item.doc} Unit: {item.unit}." if item.unit else item.doc
    if item.choices:
        attribute.allowedTokens = item.choices
    if item.default is not None:
        python_type = value_type.type.pythonClass
        attribute.default = python_type(item.default) if python_type else item.default
