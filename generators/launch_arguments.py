"""The launch files' arguments, from the driver's settings. `ros2 launch` may run on a Python that lacks pydantic."""

import yaml

from wpm_ros.ros.parameters.settings import DriverSettings


def files() -> dict[str, str]:
    arguments = {
        name: {
            "description": f"{item.doc} Unit: {item.unit}." if item.unit else item.doc,
            # A list of numbers goes as text too, since rcl refuses one that mixes 1 with 0.5.
            "is_text": item.usd_type.startswith(("string", "token", "double[]")),
        }
        for name, item in DriverSettings.declarations().items()
        if name != "primary"  # The launch files decide which process that is.
    }
    notice = "# Written by `make generate`, from the driver's settings in wpm_ros.\n"
    return {"launch_arguments.yaml": notice + yaml.safe_dump(arguments, sort_keys=False, width=116)}
