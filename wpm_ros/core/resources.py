"""Where the files that ship beside the code are."""

from functools import cache
from pathlib import Path


def resource_path(*parts: str) -> Path:
    """A path under `resource/`: scenes, presets, tables and the USD plugin."""
    return _share().joinpath("resource", *parts)


def config_path(*parts: str) -> Path:
    """A path under `config/`: parameter files, the rviz2 view and the DDS profile."""
    return _share().joinpath("config", *parts)


@cache
def _share() -> Path:
    """The checkout if the code runs from one, or else `share/wpm_ros` of the prefix that holds the code."""
    package = Path(__file__).resolve().parents[1]
    for folder in (package.parent, *(prefix / "share" / "wpm_ros" for prefix in package.parents)):
        if (folder / "resource" / "wpm_ros").is_file():
            return folder
    raise FileNotFoundError(f"no share/wpm_ros/resource above {package}; reinstall wpm_ros")
