"""The manual's links lead somewhere, it names the whole public surface, and its Python runs."""

import inspect
import re
import runpy
import sys
from pathlib import Path

import pytest

from wpm_ros import Simulation
from wpm_ros.cli.main import COMMANDS
from wpm_ros.ros.parameters.settings import DriverSettings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    names = [str(page.relative_to(ROOT)) for page in PAGES[1:] if page.parent.name != "reference"]
    assert [name for name in names if f"]({name})" not in readme] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("python.md", [name for name in vars(Simulation) if not name.startswith("_")]),
        ("python.md", list(inspect.signature(Simulation).parameters)),
        ("ros.md", list(DriverSettings.declarations())),
        ("commands.md", [f"wpm {name}" for name in COMMANDS]),
    ],
    ids=["members", "arguments", "settings", "commands"],
)
def test_the_manual_names_all_that_is_public(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [name for name in names if not re.search(f"`{name}[`( ]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run_scenes_strictly(page):
    start = r"wpm (?:run|record|plot|map|convert) \S+\.\w|ros2 launch wpm_ros|(?:wpm_driver|Simulation)\(\""
    runs = re.findall(rf"^.*(?:{start}).*", page.read_text("utf-8"), re.MULTILINE)
    assert [line for line in runs if not re.search("strict|--list", line)] == []


def test_the_nav2_guide_passes_its_settings_to_the_stack():
    guide = (ROOT / "docs/guides/nav2.md").read_text("utf-8")
    assert re.search(r"navigation_launch.py .* params_file:=\S+nav2.yaml", guide)
    assert re.search(r"online_async_launch.py .* slam_params_file:=\S+slam.yaml", guide)


def test_the_python_pages_example_prints_frames(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)[0], {})
    assert " 500000000 " in capsys.readouterr().out


def test_the_lidar_pages_picture_can_be_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["lidar_effects.py", str(tmp_path / "lidar.png")])
    runpy.run_path(str(ROOT / "examples/lidar_effects.py"), run_name="__main__")
    assert (tmp_path / "lidar.png").stat().st_size > 5000


def test_the_weather_pages_picture_can_be_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["weather.py", str(tmp_path / "weather.png")])
    runpy.run_path(str(ROOT / "examples/weather.py"), run_name="__main__")
    assert (tmp_path / "weather.png").stat().st_size > 50_000
