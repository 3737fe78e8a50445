"""What the launch files share. `ros2 launch` may run on a Python that has neither USD nor Warp, so this uses none."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchContext, LaunchDescription
from wpm_ros.core.resources import config_path
from wpm_ros.core.yaml_text import parse_yaml, read_yaml
from wpm_ros.ros.parameters.parameter_files import read_sections, values_for
from wpm_ros.ros.transport.owner import owned_by_this_process

_SETTINGS = read_yaml(config_path("launch_arguments.yaml"))
"""The driver's settings, as `make generate` wrote them from their declarations, which need pydantic to read."""
_PARAMETERS = {name: item["description"] for name, item in _SETTINGS.items() if name != "scene"} | {
    "use_sim_time": "true follows another node's /clock, unless clock:=publish."
}
_TEXT = [name for name, item in _SETTINGS.items() if item["is_text"]]


def describe(
    *, scene: Path | None = None, process_per_sensor: bool = False, defaults: Mapping[str, str] | None = None
) -> LaunchDescription:
    """The driver and, with `rviz:=true`, rviz2. `scene` and `defaults` give the defaults of the arguments."""
    defaults = defaults or {}
    optional = {"params_file": "A ROS parameter file.", "namespace": "Namespace of every node.", **_PARAMETERS}
    return LaunchDescription(
        [
            DeclareLaunchArgument("scene", default_value=scene and str(scene), description="The scene file."),
            *(
                DeclareLaunchArgument(name, default_value=defaults.get(name, ""), description=doc)
                for name, doc in optional.items()
            ),
            DeclareLaunchArgument("rviz", default_value="false", choices=["true", "false"], description="Open rviz2."),
            OpaqueFunction(function=_actions, args=[process_per_sensor]),
        ]
    )


def _actions(context: LaunchContext, process_per_sensor: bool) -> list[Any]:
    given = context.launch_configurations
    namespace = f"/{given['namespace'].strip('/')}".rstrip("/")
    shared = ["-r", f"__ns:={namespace or '/'}"]
    settings = {}
    if given["params_file"]:
        file = Path(given["params_file"]).expanduser()
        shared += ["--params-file", str(file)]
        # Every process needs the same seed, origin and so on, although only the first is named `wpm`.
        section = values_for(read_sections(file), f"{namespace}/wpm")
        settings = {name: value for name, value in section.items() if name in _PARAMETERS}
    settings |= {name: given[name] for name in ("scene", *_PARAMETERS) if given[name]}

    def driver(node: str, **changes: str) -> Node:
        words = [*shared, "-r", f"__node:={node}", *_parameter_words(settings | changes)]
        # The driver then ends even if launch is killed.
        owner = owned_by_this_process()
        return Node(package="wpm_ros", executable="driver", ros_arguments=words, additional_env=owner, output="screen")

    ros_args = ["--ros-args", *shared, *_parameter_words(settings)]
    if process_per_sensor:
        listing = _ask_driver(context, "--list", *ros_args)
        first, *others = parse_yaml(listing.encode(), "the driver's list", as_text=True)
        actions = [driver("wpm", sensors=first)]
        actions += [
            driver(f"wpm_{name.replace('/', '_')}", sensors=name, primary="false", clock="follow") for name in others
        ]
    else:
        actions = [driver("wpm")]
    if given["rviz"] == "true":
        actions += _rviz(context, ros_args)
    return actions


def _parameter_words(settings: Mapping[str, Any]) -> list[str]:
    """The `-p` arguments for these settings. rcl reads a value as YAML, so text is quoted."""
    words = []
    for name, value in settings.items():
        words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False) if name in _TEXT else value}"]
    return words


def _ask_driver(context: LaunchContext, *words: str) -> str:
    """Runs the driver with a flag that makes it exit once it has loaded the scene, and returns what it printed."""
    executable = ExecutableInPackage(executable="driver", package="wpm_ros").perform(context)
    done = subprocess.run([executable, *words], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def _rviz(context: LaunchContext, ros_args: list[str]) -> list[Any]:
    """Returns the actions that run rviz2 on the view that the driver fits to the scene."""
    folder = tempfile.TemporaryDirectory(prefix="wpm_")
    view = str(Path(folder.name, "view.rviz"))
    _ask_driver(context, "--rviz-config", view, *ros_args)
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
        Node(package="rviz2", executable="rviz2", arguments=["-d", view], parameters=[{"use_sim_time": True}]),
    ]
