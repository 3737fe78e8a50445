"""The pictures that a failing test leaves behind."""

import re
from collections.abc import Sequence

import pytest

from wpm_ros.ros.clients.robot_queries import RobotQueries

FOLDER_OPTION = "wpm_pictures"
_LONGEST_NAME = 200


def save_pictures(item: pytest.Item, drivers: Sequence[RobotQueries], failure: BaseException) -> None:
    """Saves each driver's top view under the test's name, and adds to the failure's message where it is."""
    folder = item.config.getini(FOLDER_OPTION)
    name = re.sub(r"[^\w.-]+", "_", item.nodeid)[-_LONGEST_NAME:]
    for number, driver in enumerate(drivers if folder else (), 1):
        file = item.config.rootpath / folder / (f"{name}.png" if number == 1 else f"{name}-{number}.png")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            driver.save_top_view(file)
        except (OSError, RuntimeError) as error:
            failure.add_note(f"No top view could be saved: {error}")
        else:
            failure.add_note(f"The run from above: {file}")
