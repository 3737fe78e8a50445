"""Describes what users' programs can depend on, as facts that `surface.json` keeps from the last release.

Each part is a flat mapping, so that an addition is only a new key. Running this file writes the record again.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import multiprocessing
import runpy
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import wpm_ros
from wpm_ros.cli.main import main

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RECORD = HERE / "surface.json"

_COMMANDS = ("demo", "run", "check", "set", "record", "plot")
_SPECIAL_METHODS = ("__getitem__", "__contains__", "__enter__", "__exit__", "__call__")
_REQUIRES = " requires"


def breaks(released, current):
    """A sentence for each released fact that no longer holds."""
    found = []
    for key, value in released.items():
        if key not in current:
            found.append(f"{key} is gone")
        elif key.endswith(_REQUIRES):
            found += [f"{key} {name} too" for name in current[key] if name not in value]
        elif current[key] != value:
            found.append(f"{key} was {value!r}, and is {current[key]!r}")
    return found


def describe_signature(label, function):
    parameters = [item for item in inspect.signature(function).parameters.values() if item.name != "self"]
    facts = {label + _REQUIRES: []}
    for position, parameter in enumerate(parameters):
        name = parameter.name
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            facts[f"{label} {parameter.kind.description}"] = True
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            facts[f"{label} argument {position}"] = name
        if parameter.kind != parameter.POSITIONAL_ONLY:
            facts[f"{label} keyword {name}"] = True
        if parameter.default is parameter.empty:
            facts[label + _REQUIRES].append(name)
        else:
            facts[f"{label} default of {name}"] = repr(parameter.default)
    return facts


def python_names():
    facts = {}
    for module in ("wpm_ros", "wpm_ros.acoustic", "wpm_ros.generic"):
        facts |= _describe_module(module)
    # Users are handed frames and never make one, so the constructor is left out.
    with wpm_ros.Simulation(HERE / "files/room.usda", rig=HERE / "files/rig.yaml", device="cpu") as simulation:
        facts |= _describe_members("Frame", type(simulation.step(0.01)[0]))
    return facts | describe_signature("wpm_ros.cli.main.main", main)


def pytest_plugin():
    return _describe_module("wpm_ros.ros.testing")


def commands():
    facts = {}
    for command in _COMMANDS:
        label = f"wpm {command}"
        actions = _parser_of(command)._actions
        positionals = [action for action in actions if not action.option_strings]
        facts[label + _REQUIRES] = [
            action.option_strings[-1] if action.option_strings else f"argument {positionals.index(action)}"
            for action in actions
            if (action.required if action.option_strings else action.nargs not in ("*", "?"))
        ]
        for action in actions:
            for name in action.option_strings or [f"argument {positionals.index(action)}"]:
                facts[f"{label} {name}"] = {"nargs": action.nargs, "default": action.default}
    return facts


def launch_files():
    return _in_fresh_process(_launch_arguments)


def usd_schemas():
    return _in_fresh_process(_schema_attributes)


def sensor_defaults():
    with wpm_ros.Simulation(HERE / "files/defaults.usda", device="cpu") as simulation:
        return {
            f"{path.rpartition('/')[2]} {name}": value
            for path in simulation.sensors
            for name, value in simulation.config(path).items()
        }


def presets():
    return {file.stem: True for file in sorted((ROOT / "resource/presets").glob("*.usda"))}


def interfaces():
    """The RIHS hash of each message and service, by which ROS matches types, and the constants, which it leaves out."""
    types = {}
    for file in sorted((ROOT / "msg").glob("*.msg")):
        types |= get_types_from_msg(file.read_text("utf-8"), f"wpm_ros/msg/{file.stem}")
    for file in sorted((ROOT / "srv").glob("*.srv")):
        types |= _service_types(file)
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(types)
    facts = {name: store.hash_rihs01(name) for name in types}
    for name, (constants, _) in types.items():
        facts |= {f"{name} {constant}": value for constant, _, value in constants}
    return facts


def driver():
    """The demo's topics, services and parameters, as another node sees them."""
    from wpm_ros.ros.testing import DriverProcess

    with DriverProcess(ROOT / "resource/demo/demo.usda", device="cpu") as demo, ExitStack() as stack:
        facts = {f"DriverProcess.{name}": hasattr(demo, name) for name in ("env", "node", "process", "time_ns")}
        # `DriverProcess` starts its driver paused, so the defaults are read from one that is given no settings.
        command = [sys.executable, "-m", "wpm_ros.cli.main", "run", str(HERE / "files/every_attribute.usda")]
        plain = stack.enter_context(subprocess.Popen([*command, "--ros-args", "-r", "__ns:=/plain"], env=demo.env))
        stack.callback(plain.terminate)
        demo.wait_for(lambda: demo.node.count_publishers("/plain/wpm/scene"), "a driver with no settings")
        for name, kind in _parameter_types(demo, "/plain/wpm").items():
            facts[f"/wpm parameter {name}"] = kind
            if name != "scene":
                facts[f"/wpm default of {name}"] = demo.get("/plain/wpm", name)

        nodes = [name for name, space in demo.node.get_node_names_and_namespaces() if space == "/" and name[0] != "_"]
        for node in sorted(nodes):
            types = _parameter_types(demo, f"/{node}")
            facts |= {f"/{node} parameter {name}": kind for name, kind in types.items()}
            facts |= _endpoints(demo, node)
    return facts


PARTS_WITHOUT_ROS = (python_names, commands, launch_files, usd_schemas, sensor_defaults, presets, interfaces)
PARTS_WITH_ROS = (pytest_plugin, driver)


def describe(part):
    """A part's facts as they would come back from the record."""
    return json.loads(json.dumps(part(), default=_plain))


def _plain(value):
    if isinstance(value, Mapping):
        return dict(value)
    return str(value) if isinstance(value, Path) else list(value)


def _describe_module(name):
    module = importlib.import_module(name)
    facts = {}
    for public_name in module.__all__:
        label, value = f"{name}.{public_name}", getattr(module, public_name)
        facts[label] = True
        if inspect.isclass(value) and issubclass(value, Exception):
            facts |= {f"{label} is a {base.__name__}": True for base in value.__mro__[1:-2]}
        elif inspect.isclass(value):
            facts |= describe_signature(label, value) | _describe_members(label, value)
        elif inspect.isfunction(value):
            facts |= describe_signature(label, value)
    return facts


def _describe_members(label, cls):
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    facts = {}
    for name in sorted({*dir(cls), *fields}):
        if name.startswith("_") and name not in _SPECIAL_METHODS:
            continue
        member = getattr(cls, name, None)
        if inspect.ismethod(member):
            facts[f"{label}.{name}"] = "class method"
        else:
            facts[f"{label}.{name}"] = "method" if callable(member) else "attribute"
        if callable(member) and name not in _SPECIAL_METHODS:
            facts |= describe_signature(f"{label}.{name}", member)
    return facts


def _parser_of(command):
    """The parser that prints the command's help."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help, suppress(SystemExit):
        main([command, "--help"])
    return print_help.call_args.args[0]


def _in_fresh_process(function):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function).result()


def _launch_arguments():
    """Only a full ROS install has `launch`, so a mock takes its place and notes the arguments that are declared."""
    launch = mock.MagicMock()
    for package in ("launch", "launch_ros"):
        sys.modules[package] = launch
        for module in ("actions", "event_handlers", "substitutions"):
            sys.modules[f"{package}.{module}"] = launch
    facts = {}
    for file in sorted((ROOT / "launch").glob("*.launch.py")):
        launch.reset_mock()
        runpy.run_path(str(file))["generate_launch_description"]()
        facts[file.name + _REQUIRES] = []
        for call in launch.DeclareLaunchArgument.call_args_list:
            name, default = call.args[0], call.kwargs.get("default_value")
            if default is None:
                facts[file.name + _REQUIRES].append(name)
            facts[f"{file.name} {name}"] = default and Path(default).name
    return facts


def _schema_attributes():
    """USD builds its registry of schemas once in a process, so this needs a new one."""
    from pxr import Plug, Usd

    plugins_before = {plugin.name for plugin in Plug.Registry().GetAllPlugins()}
    wpm_ros.register_schemas()
    registry = Usd.SchemaRegistry()
    ours = [plugin for plugin in Plug.Registry().GetAllPlugins() if plugin.name not in plugins_before]
    facts = {}
    for schema in sorted(entry["schemaIdentifier"] for plugin in ours for entry in plugin.metadata["Types"].values()):
        facts[schema] = str(registry.GetSchemaKind(schema))
        definition = registry.FindAppliedAPIPrimDefinition(schema) or registry.FindConcretePrimDefinition(schema)
        for name in definition.GetPropertyNames() if definition else ():
            attribute = definition.GetAttributeDefinition(name)
            if attribute and name.startswith(("omni:", "nexus:", "wpm:")):
                facts[f"{schema} {name}"] = f"{attribute.GetTypeName()} = {definition.GetAttributeFallbackValue(name)}"
    return facts


def _service_types(file):
    """A service's request and response, from which its own hash follows. rosbags parses them only as messages."""
    types = {}
    for half, text in zip(("Request", "Response"), file.read_text("utf-8").split("\n---\n"), strict=True):
        (definition,) = get_types_from_msg(text, "wpm_ros/msg/Half").values()
        types[f"wpm_ros/srv/{file.stem}_{half}"] = definition
    return types


def _parameter_types(demo, node):
    from rcl_interfaces.srv import DescribeParameters, ListParameters
    from rclpy.parameter import Parameter

    names = _call(demo, ListParameters, f"{node}/list_parameters").result.names
    names = sorted(name for name in names if not name.startswith(("qos_overrides.", "start_type_description")))
    descriptors = _call(demo, DescribeParameters, f"{node}/describe_parameters", names=names).descriptors
    return {name: Parameter.Type(descriptor.type).name for name, descriptor in zip(names, descriptors, strict=True)}


def _call(demo, service_type, name, **request):
    client = demo.node.create_client(service_type, name)
    demo.wait_for(client.service_is_ready, name)
    future = client.call_async(service_type.Request(**request))
    demo.wait_for(future.done, f"a reply from {name}")
    return future.result()


def _endpoints(demo, node):
    facts = {}
    for topic, types in demo.node.get_publisher_names_and_types_by_node(node, "/"):
        if topic not in ("/rosout", "/parameter_events"):
            publishers = demo.node.get_publishers_info_by_topic(topic)
            qos = next(info.qos_profile for info in publishers if (info.node_namespace, info.node_name) == ("/", node))
            facts[f"topic {topic}"] = [*types, qos.reliability.name, qos.durability.name]
    for service, types in demo.node.get_service_names_and_types_by_node(node, "/"):
        if not types[0].startswith(("rcl_interfaces/", "type_description_interfaces/")):
            facts[f"service {service}"] = types
    return facts


def _write_record():
    """Writes one fact a line, so that a change reads well in a diff."""
    sections = []
    for part in (*PARTS_WITHOUT_ROS, *PARTS_WITH_ROS):
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in describe(part).items()]
        sections.append(f'"{part.__name__}": {{\n' + ",\n".join(lines) + "\n}")
    RECORD.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    _write_record()
