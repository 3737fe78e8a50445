import numpy as np
import pytest
from pxr import Sdf, Usd, UsdUtils

from flattening import (
    CENTIMETRES,
    HEADER,
    assert_same_triangles,
    flatten,
    load,
    names,
    ops,
    placed,
    write,
)
from wpm_ros.core.errors import SceneError
from wpm_ros.usd import open_stage


def test_every_format_and_arc_gives_the_same_scene(tmp_path):
    write(tmp_path / "pièces détachées/part.usda", 'def Mesh "Part" {WEDGE}', newline="\r\n")
    write(tmp_path / "base.usda", 'def "Loaded" (payload = @./pièces détachées/part.usda@</Part>) {}')
    body = """def Xform "Choice" (variantSets = "kind"; variants = {\nstring kind = "b"\n}) {
        variantSet "kind" = {
            "a" {\ndef Cube "A" {}\n}
            "b" {\ndef Mesh "B" {WEDGE}\n}
        }
    }"""
    path = write(tmp_path / "my scène.usda", body, HEADER + "\nsubLayers = [@./base.usda@]", "\r\n")
    Usd.Stage.Open(str(path)).Export(str(tmp_path / "flat.usdc"))
    UsdUtils.CreateNewUsdzPackage(str(path), str(tmp_path / "packed.usdz"))
    for source in (path, tmp_path / "flat.usdc", tmp_path / "packed.usdz"):
        scene = load(source)
        assert (sorted(names(scene)), scene.problems) == (["/Choice/B", "/Loaded"], ())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.usda", None, "No such file"),
        ("empty.usda", b"", "empty"),
        ("typo.usda", b"#usda 1.0\ndef {{", "typo.usda:2"),
        ("pasted.usda", b'#usda 1.0\ndef\xc2\xa0"A" {}', "no-break space"),
        ("cut.usdc", b"PXR-USDC\0\x08", "cannot be read as USD"),
        ("cut.usdz", b"PK\3\4", "cannot be read as USD"),
        ("marked.usda", b"\xef\xbb\xbf#usda 1.0\n", "byte order mark"),
        ("pointer.usd", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.obj", b"v 0 0 0", "not a USD file"),
        ("units.usda", b"#usda 1.0\n(\nmetersPerUnit = 0\n)", "metersPerUnit"),
        ("axis.usda", b'#usda 1.0\n(\nupAxis = "X"\n)', "upAxis"),
    ],
)
def test_an_unusable_file_gives_one_line(tmp_path, capfd, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SceneError, match=cause) as caught:
        load(tmp_path / name)
    assert "\n" not in str(caught.value)
    assert "pxrInternal" not in str(caught.value)
    assert capfd.readouterr().err == ""


def test_a_stage_without_units_gets_usds_and_says_so():
    scene = load('def Mesh "M" {WEDGE}', "")
    assert placed(scene).max((0, 1)) == pytest.approx([0.01, 0, 0.02])
    assert ["metersPerUnit" in scene.problems[0].message, "upAxis" in scene.problems[1].message] == [True, True]


@pytest.mark.parametrize("parent", ["World", "Fleet"])
def test_files_given_together_keep_their_own_units_and_the_last_wins(tmp_path, parent):
    world = write(tmp_path / "world.usda", 'def Xform "World" {\ndef Mesh "Wall" {WEDGE}\ndef Cube "Crate" {}\n}')
    car = f'def Xform "Car" {{ {ops(translate={0: (0, 0, 0), 48: (200, 50, 0)})} def Mesh "Body" {{WEDGE}}\n}}'
    vehicle = write(tmp_path / "vehicle.usda", f'def Xform "{parent}" {{\n{car}\n}}', CENTIMETRES)
    changes = write(tmp_path / "changes.usda", 'over "World" {\nover "Crate" (active = false) {}\n}', "")
    before = vehicle.read_bytes()
    scene = load([world, vehicle, changes])
    expected = [flatten(Usd.Stage.Open(str(path)), 24) for path in (world, vehicle)]
    assert_same_triangles(placed(scene, 1), np.concatenate(expected))
    assert (scene.problems, vehicle.read_bytes()) == ((), before)
    top = scene.hierarchy.nodes["/Fleet" if parent == "Fleet" else "/World/Car"]
    assert scene.hierarchy.matrices[top] == pytest.approx(np.eye(4))


def test_a_users_stage_is_honoured_and_left_alone(tmp_path):
    write(tmp_path / "part.usda", 'def Cube "Part" {}')
    muted = write(tmp_path / "muted.usda", 'def Cube "Muted" {}')
    body = "".join(f'def "{name}" (payload = @./part.usda@</Part>) {{}}\n' for name in ("Loaded", "Unloaded"))
    stage = Usd.Stage.Open(str(write(tmp_path / "scene.usda", body, HEADER + "\nsubLayers = [@./muted.usda@]")))
    stage.Unload("/Unloaded")
    stage.MuteLayer(str(muted))
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        stage.DefinePrim("/Sketch", "Cube")
    before = [layer.ExportToString() for layer in stage.GetLayerStack()]
    ours = open_stage(stage)
    Sdf.CreatePrimInLayer(ours.GetSessionLayer(), "/Rig")
    assert sorted(names(load(ours))) == ["/Loaded", "/Sketch"]
    assert [layer.ExportToString() for layer in stage.GetLayerStack()] == before


def test_a_file_that_changed_is_read_again(tmp_path):
    path = write(tmp_path / "scene.usda", 'def Cube "Old" {}')
    still_open = open_stage(path)
    write(tmp_path / "scene.usda", 'def Cube "New" {}')
    assert (names(load(path)), bool(still_open)) == (["/New"], True)
