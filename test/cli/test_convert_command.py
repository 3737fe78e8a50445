import shutil

import pytest
from pxr import Ar, Usd

from imported_scenes import collada, sdf_world, still_model, write
from lidars import as_bytes
from wpm_ros import Simulation
from wpm_ros.cli.main import main

ROBOT = """<robot name="r"><link name="base"/><link name="mast"/>
  <joint name="j" type="fixed"><parent link="base"/><child link="mast"/><origin xyz="0.1 0 0.3"/></joint>
  <gazebo reference="mast"><sensor name="imu" type="imu"><update_rate>20</update_rate></sensor></gazebo></robot>"""
RIG = """world_axes: nwu
sensors:
  - {name: scanner, preset: sick_microscan3, parent: base}
  - {name: compass, preset: magnetometer, parent: base, overrides: {geodetic_origin: [52, 4, 0]}}
"""
MOVING_RIG = """bases: [{name: cart, trajectory: path.tum}]
sensors: [{name: scanner, preset: sick_microscan3, parent: cart, overrides: {material_table: table.yaml}}]
"""


@pytest.fixture
def world(tmp_path):
    folder = tmp_path / "inputs"
    write(folder / "a.dae", collada())
    write(folder / "wood.png", b"pixels")
    mesh = "<mesh><uri>a.dae</uri></mesh>"
    models = [still_model(mesh, name=f"m{x}", pose=f"{x} -1 0 0 0 1") for x in (2, 3)]
    room = still_model("<box><size>9 8 7</size></box>", "<laser_retro>700</laser_retro>", "room")
    return sdf_world(folder / "a.world", room + "".join(models))


def output_of(scene, **options):
    with Simulation(scene, device="cpu", strict=True, **options) as simulation:
        return [(frame.sensor, as_bytes(frame)) for frame in simulation.step(0.2)], simulation.labels()


@pytest.mark.parametrize("suffix", [".usda", ".usdc", ".usdz"])
def test_a_converted_scene_runs_to_the_same_bytes_without_its_inputs(world, tmp_path, suffix):
    robot, rig = write(world.with_name("r.urdf"), ROBOT), write(world.with_name("rig.yaml"), RIG)
    expected = output_of(world, rig=rig, robot=robot, robot_pose=(0, 1, 0, 0.3))
    assert len(dict(expected[0])) == 3
    (tmp_path / "out").mkdir()
    words = [world, "--rig", rig, "--robot", robot, "--robot-pose", 0, 1, 0, 0.3, "-o", tmp_path / f"out/b{suffix}"]
    assert main(["convert", *map(str, words)]) == 0

    shutil.rmtree(world.parent)
    converted = (tmp_path / "out").rename(tmp_path / "moved") / f"b{suffix}"
    assert output_of(converted) == expected
    stage = Usd.Stage.Open(str(converted))
    assert len(stage.GetUsedLayers()) == 2  # It and the session layer.
    texture = stage.GetPrimAtPath("/a/Looks/paint/texture").GetAttribute("inputs:file").Get()
    assert bytes(Ar.GetResolver().OpenAsset(Ar.ResolvedPath(texture.resolvedPath)).GetBuffer()) == b"pixels"


def test_a_trajectory_and_a_material_table_come_along(world, tmp_path, capsys):
    write(world.with_name("path.tum"), "0 0 0 0 0 0 0 1\n1 1 0 0 0 0 0 1\n")
    write(world.with_name("table.yaml"), "bases: {none: {optical: {diffuse: 0.7}}}")
    rig = write(world.with_name("rig.yaml"), MOVING_RIG)
    expected = output_of(world, rig=rig)
    assert main(["convert", str(world), "--rig", str(rig), "-o", str(tmp_path / "b.usdz")]) == 1
    assert "convert to .usdc" in capsys.readouterr().err
    assert main(["convert", str(world), "--rig", str(rig), "-o", str(tmp_path / "b.usdc")]) == 0
    shutil.rmtree(world.parent)
    assert output_of(tmp_path / "b.usdc") == expected


def test_no_input_is_overwritten_and_no_other_file_without_asking(tmp_path, capsys):
    inner = write(tmp_path / "inner.usda", '#usda 1.0\ndef Cube "a" {}\n')
    outer = write(tmp_path / "outer.usda", "#usda 1.0\n(\nsubLayers = [@inner.usda@]\n)\n")
    other = write(tmp_path / "other.usda", "mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in (inner, outer):
        assert main(["convert", str(outer), "-o", str(output), "--overwrite"]) == 1
        assert "the scene's own files" in capsys.readouterr().err
    assert main(["convert", str(outer), "-o", str(other)]) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert main(["convert", str(outer), "-o", str(other), "--overwrite"]) == 0
    assert "Cube" in other.read_text()


def test_strict_writes_nothing_if_a_mesh_is_missing(world, tmp_path):
    world.with_name("a.dae").unlink()
    assert main(["convert", str(world), "--strict", "-o", str(tmp_path / "b.usdc")]) == 1
    assert not (tmp_path / "b.usdc").exists()
