"""Once a scene is loaded, nothing that happens to its file or its stage changes it."""

import gc
import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf, Usd, Vt

from characters import CHARACTER
from flattening import load, placed, stage_of
from lidars import add_lidar, flash, ranges, start
from stages import add_mesh, add_sheet, new_stage
from wpm_ros import SceneError, Simulation
from wpm_ros.usd.geometry.deformation import AuthoredPoints

POINT_COUNT = 4000
"""USD maps an array straight from its file only if it is large."""


def receding_wall(start_m):
    """Returns a stage whose lidar faces a wall, whose points move away from `start_m` at 1 m/s."""
    stage = new_stage()
    points = add_sheet(stage, "/World/Wall", (0, 0, 0)).GetAttribute("points")
    corners = np.resize(np.array(points.Get()), (POINT_COUNT, 3))
    for seconds in range(4):
        points.Set(corners + np.float32([start_m + seconds, 0, 0]), seconds)
    return stage


def exported(stage, path):
    stage.GetRootLayer().Export(str(path))
    return path


def export_wall(path, start_m):
    stage = receding_wall(start_m)
    add_lidar(stage, flash())
    return exported(stage, path)


def range_at_two_seconds(simulation):
    simulation.reset(time=2)
    return ranges(simulation.step(0.1)[0])


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def test_a_new_export_over_the_file_changes_nothing_until_it_is_loaded(tmp_path):
    path = export_wall(tmp_path / "scene.usdc", 5)
    simulation = Simulation(path, device="cpu")
    shutil.copyfile(export_wall(tmp_path / "new.usdc", 9), path)
    assert range_at_two_seconds(simulation) == pytest.approx([7], abs=1e-3)
    assert range_at_two_seconds(Simulation(path, device="cpu")) == pytest.approx([11], abs=1e-3)


def test_the_file_may_be_truncated(tmp_path):
    path = export_wall(tmp_path / "scene.usdc", 5)
    simulation = Simulation(path, device="cpu")
    assert not is_mapped(path)  # Or else the next lines would kill the test run with SIGBUS.
    path.write_bytes(b"")
    assert range_at_two_seconds(simulation) == pytest.approx([7], abs=1e-3)


def test_editing_the_callers_stage_changes_nothing():
    stage = receding_wall(5)
    simulation = start(stage, flash(), "cpu")
    points = stage.GetAttributeAtPath("/World/Wall.points")
    points.Set(np.array(points.Get(2)) + np.float32([30, 0, 0]), 2)
    assert range_at_two_seconds(simulation) == pytest.approx([7], abs=1e-3)


def large_character():
    """Returns the character's stage, with every array that skinning reads made large enough to be mapped."""
    stage = stage_of(CHARACTER.replace("SHARED", "false"))
    layer = stage.GetRootLayer()
    for name, length in (
        (".points", POINT_COUNT),
        (".primvars:skel:jointIndices", 2 * POINT_COUNT),
        (".primvars:skel:jointWeights", 2 * POINT_COUNT),
        ("/Bulge.offsets", POINT_COUNT),
    ):
        spec = layer.GetAttributeAtPath(f"/Character/Leg{name}")
        values = np.array(spec.default)
        values = np.resize(values, (length, *values.shape[1:]))
        if values.dtype.kind == "f":
            values += np.random.default_rng(0).uniform(0, 1e-3, values.shape)  # USD compresses repeated values.
        spec.default = type(spec.default).FromNumpy(values)
    layer.GetAttributeAtPath("/Character/Leg/Bulge.pointIndices").default = Vt.IntArray(range(POINT_COUNT))
    return stage


def test_a_character_outlives_its_file(tmp_path):
    path = exported(large_character(), tmp_path / "character.usdc")
    gc.disable()  # The file has to be let go at once, and not at some later collection.
    try:
        scene = load(path)
        assert not is_mapped(path)
        assert not Sdf.Layer.Find(str(path))
    finally:
        gc.enable()
    path.write_bytes(b"")
    assert not scene.problems
    assert np.array_equal(placed(scene, 1.3), placed(load(large_character()), 1.3))


def test_editing_a_characters_stage_changes_nothing():
    stage = stage_of(CHARACTER.replace("SHARED", "false"))
    scene = load(stage)
    before = placed(scene, 2)
    stage.GetAttributeAtPath("/Kick.blendShapeWeights").Set([0, 0], 2)
    stage.GetAttributeAtPath("/Kick.translations").Set([(0, 0, 5), (0, 0, 1)])
    assert np.array_equal(placed(scene, 2), before)
    assert not np.array_equal(placed(load(stage), 2), before)


def test_too_many_samples_are_refused_before_any_is_copied(monkeypatch):
    monkeypatch.delattr(AuthoredPoints, "pose_at")
    stage = new_stage()
    points = Vt.Vec3fArray(1_000_000)  # All samples share these 12 MB on the stage.
    for name in "AB":
        attribute = add_mesh(stage, f"/World/{name}", np.eye(3), [(0, 1, 2)]).GetAttribute("points")
        for code in range(200):
            attribute.Set(points, Usd.TimeCode(code))
    with pytest.raises(SceneError, match=r"/World/B: at least 4,80[\d,]+ bytes of deforming geometry"):
        load(stage)
