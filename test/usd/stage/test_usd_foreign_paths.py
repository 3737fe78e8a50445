import pytest
from pxr import Sdf, Usd

from flattening import HEADER, load, names, ops, placed, problems, write
from wpm_ros import Simulation

WITH_DEFAULT = HEADER + '\ndefaultPrim = "A"'
SPELLINGS = {
    "backslashes": lambda path, folder: ".\\" + str(path.relative_to(folder)).replace("/", "\\"),
    "bare backslashes": lambda path, folder: str(path.relative_to(folder)).replace("/", "\\"),
    "uri": lambda path, _: path.as_uri(),
    "uri with one slash": lambda path, _: f"file:{path}",
    "uri with localhost": lambda path, _: path.as_uri().replace("//", "//localhost", 1),
    "relative uri": lambda path, folder: f"file:./{path.relative_to(folder)}",
}


def write_arc(path, arc, asset):
    """Writes a file whose prim /A comes from `asset`."""
    if arc == "subLayers":
        return write(path, "", f"{WITH_DEFAULT}\nsubLayers = [@{asset}@]")
    return write(path, f'def "A" (prepend {arc} = @{asset}@) {{}}', WITH_DEFAULT)


@pytest.fixture
def room(tmp_path):
    return write(tmp_path / "my parts/pièce/room.usda", 'def Xform "A" {\ndef Mesh "Room" {WEDGE}\n}', WITH_DEFAULT)


@pytest.mark.parametrize("arc", ["references", "payload", "subLayers"])
@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_every_arc_is_followed_at_any_depth(tmp_path, room, capfd, arc, spell):
    inner = write_arc(tmp_path / "my parts/inner.usda", arc, spell(room, tmp_path / "my parts"))
    write_arc(tmp_path / "plain.usda", arc, spell(inner, tmp_path))
    scene = load(write_arc(tmp_path / "scene.usda", arc, "./plain.usda"))
    assert (names(scene), scene.problems, capfd.readouterr().err) == (["/A/Room"], (), "")


@pytest.mark.parametrize("suffix", ["usda", "usdc"])
def test_the_users_layers_and_files_do_not_change(tmp_path, room, suffix):
    text = write_arc(tmp_path / "text.usda", "payload", r".\my parts\pièce\room.usda")
    Sdf.Layer.FindOrOpen(str(text)).Export(str(tmp_path / f"inner.{suffix}"))
    path = write_arc(tmp_path / "scene.usda", "references", f"./inner.{suffix}")
    stage = Usd.Stage.Open(str(path))
    stage.DefinePrim("/Unsaved", "Cube")

    def state():
        files = [file.read_bytes() for file in sorted(tmp_path.rglob("*.usd?"))]
        return files, {layer.identifier: layer.ExportToString() for layer in stage.GetUsedLayers()}

    extra = write(tmp_path / "extra.usda", "")
    before = state()
    for source in (stage, path, [path, extra]):
        assert names(load(source)) == ["/A/Room", "/Unsaved"]
    assert state() == before
    assert not stage.GetPrimAtPath("/A/Room")


def test_offsets_and_variants_survive_the_correction(tmp_path, room):
    write(tmp_path / "sub/moving.usda", f'def Mesh "M" {{WEDGE {ops(translate={0: (0, 0, 0), 1: (8, 0, 0)})} }}')
    body = """def "A" (variantSets = "kind"; variants = {\nstring kind = "a"\n}) {
        variantSet "kind" = {\n"a" (references = @my parts\\pièce\\room.usda@) {}\n}
    }"""
    scene = load(write(tmp_path / "scene.usda", body, HEADER + "\nsubLayers = [@sub\\moving.usda@ (offset = 2)]"))
    assert sorted(names(scene)) == ["/A/Room", "/M"]
    assert placed(scene, 2.5)[..., 0].max() == pytest.approx(5)


def test_a_circle_of_foreign_paths_ends(tmp_path):
    write_arc(tmp_path / "b.usda", "references", r".\a.usda")
    [(_, message)] = problems(load(write_arc(tmp_path / "a.usda", "references", r".\b.usda")), "error")
    assert "Cycle" in message
    assert "SDF_FORMAT_ARGS" not in message


@pytest.mark.parametrize(
    ("asset", "cause"),
    [(r".\gone.usda", "cannot be found"), (r"D:\site\room.usda", "Windows"), ("file:///C:/room.usda", "Windows")],
)
def test_a_path_that_cannot_be_corrected_is_still_an_error(tmp_path, asset, cause):
    [(prim, message)] = problems(load(write_arc(tmp_path / "scene.usda", "payload", asset)), "error")
    assert prim == "/A"
    assert cause in message


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_an_asset_attribute_is_followed_from_its_own_file(tmp_path, spell):
    table = tmp_path / "robot/my data/path.tum"
    body = f'def Xform "A" {{\nasset wpm:body:trajectory = @{spell(table, tmp_path / "robot")}@\n}}'
    robot = write(tmp_path / "robot/robot.usda", body, WITH_DEFAULT)
    prim = load(write_arc(tmp_path / "scene.usda", "references", spell(robot, tmp_path))).prims["/A"]
    assert (prim.attributes["wpm:body:trajectory"], prim.layer) == (str(table), str(tmp_path / "scene.usda"))


def test_the_scene_itself_may_be_named_by_a_uri(room):
    assert names(load([room.as_uri()])) == ["/A/Room"]


def test_a_rigs_own_preset_may_have_foreign_paths(tmp_path, room):
    write(
        tmp_path / "sub/imu.usda",
        'def Sphere "A" (apiSchemas = ["NexusImuAPI"]) {\nbool wpm:free_mount = true\n}',
        WITH_DEFAULT,
    )
    write_arc(tmp_path / "preset.usda", "references", r"sub\imu.usda")
    (tmp_path / "rig.yaml").write_text("sensors: [{name: imu, preset: preset.usda}]")
    with Simulation(room, rig=tmp_path / "rig.yaml", device="cpu") as sim:
        assert sim.sensors == ("/Rig/imu",)


@pytest.mark.parametrize("name", ["asset.usda", "scene.usda"])
def test_omniverses_units_layer_is_not_missed(tmp_path, name):
    header = WITH_DEFAULT + "\nsubLayers = [@metrics:UnitsAdjust-5f.metricsAssembler@]"
    write(tmp_path / "asset.usda", 'def Cube "A" {}', header)
    write_arc(tmp_path / "scene.usda", "references", "./asset.usda")
    scene = load(tmp_path / name)
    assert (names(scene), [problem.severity for problem in scene.problems]) == (["/A"], ["note"])
