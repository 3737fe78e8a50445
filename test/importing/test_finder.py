"""Every way in which a URDF or an SDF names a file."""

import pytest

from sdf_files import write
from wpm_ros.importing.element import Element, Source
from wpm_ros.importing.finder import Finder

FUEL = "https://fuel.ignitionrobotics.org/1.0/OpenRobotics/models/Pallet%20Jack"
CACHED = "home/.gz/fuel/fuel.gazebosim.org/openrobotics/models/pallet jack"


@pytest.fixture
def asking(tmp_path, monkeypatch):
    """An element of a world in a workspace, whose packages' folders are not named after them."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for variable in ("AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH", "GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH"):
        monkeypatch.setenv(variable, f"/nowhere:{tmp_path / variable}")
    for folder, name in (("repo/a", "own"), ("repo/b", "sibling"), ("other/deep/c", "cousin")):
        write(tmp_path / "src" / folder / "package.xml", f"<package><name>{name}</name></package>")
    return Element("mesh", source=Source(tmp_path / "src/repo/a/worlds/yard.world", 7))


@pytest.mark.parametrize(
    ("uri", "place"),
    [
        ("package://own/m.stl", "src/repo/a/m.stl"),
        ("package://sibling/my%20m.stl", "src/repo/b/my m.stl"),
        ("package://cousin/m.stl", "src/other/deep/c/m.stl"),
        ("package://installed/m.stl", "AMENT_PREFIX_PATH/share/installed/m.stl"),
        ("package://old/m.stl", "ROS_PACKAGE_PATH/old/m.stl"),
        ("file://$(find sibling)/m.stl", "src/repo/b/m.stl"),
        ("model://crate/m.stl", "src/repo/a/models/crate/m.stl"),
        ("model://crate/m.stl", "src/repo/a/worlds/models/crate/m.stl"),
        ("model://crate/m.stl", "src/repo/b/models/crate/m.stl"),
        ("model://crate/m.stl", "GZ_SIM_RESOURCE_PATH/crate/m.stl"),
        ("model://crate/m.stl", "GAZEBO_MODEL_PATH/crate/m.stl"),
        ("model://crate/m.stl", "home/.gazebo/models/crate/m.stl"),
        ("model://sibling/m.stl", "src/repo/b/m.stl"),
        ("meshes\\m.stl", "src/repo/a/worlds/meshes/m.stl"),
        ("file://models/m.stl", "src/repo/a/models/m.stl"),
        ("file://{root}/m.stl", "m.stl"),
        (f"{FUEL}/3/files/meshes/m.stl", f"{CACHED}/3/meshes/m.stl"),
    ],
)
def test_a_file_is_found(tmp_path, asking, uri, place):
    file = write(tmp_path / place, "")
    assert Finder(asking.source.file).find(uri.format(root=tmp_path), asking) == file


def test_the_newest_cached_version_is_taken(tmp_path, asking):
    for version in (2, 10):
        write(tmp_path / CACHED / f"{version}/model.sdf", "")
    assert Finder(asking.source.file).find(FUEL, asking) == tmp_path / CACHED / "10"


def test_a_missing_file_is_reported_once_with_the_places_searched(tmp_path, asking):
    finder, problems = Finder(asking.source.file), []
    assert [finder.find_or_report("package://sibling/m.stl", asking, problems) for _ in range(2)] == [None, None]
    (problem,) = problems
    assert problem.severity == "error"
    assert str(problem).startswith(f"{asking.source.file}:7: <mesh>: cannot find package://sibling/m.stl. Searched ")
    assert f"{tmp_path}/src/repo/b/m.stl" in problem.message
