import numpy as np
import pytest
from pxr import Sdf, Usd, UsdUtils

from flattening import HEADER, assert_same_triangles, flatten, load, names, ops, placed, problems, stage_of, usda
from wpm_ros.core.errors import SceneError
from wpm_ros.scene.data import Product, RenderVar
from wpm_ros.usd import open_stage

CENTIMETRES = 'metersPerUnit = 0.01\nupAxis = "Y"\ntimeCodesPerSecond = 24'


@pytest.fixture
def write(tmp_path):
    def write(name, body, header=HEADER, newline=None):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(usda(body, header), "utf-8", newline=newline)
        return path

    return write


def test_every_format_and_arc_gives_the_same_scene(write, tmp_path):
    write("pièces détachées/part.usda", 'def Mesh "Part" {WEDGE}', newline="\r\n")
    write("base.usda", 'def "Loaded" (payload = @./pièces détachées/part.usda@</Part>) {}')
    body = """def Xform "Choice" (variantSets = "kind"; variants = {\nstring kind = "b"\n}) {
        variantSet "kind" = {
            "a" {\ndef Cube "A" {}\n}
            "b" {\ndef Mesh "B" {WEDGE}\n}
        }
    }"""
    path = write("my scène.usda", body, HEADER + "\nsubLayers = [@./base.usda@]", "\r\n")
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


def test_what_cannot_be_resolved_is_summarised_and_the_rest_loads(write, capfd):
    body = """def "A" (references = @./gone.usda@) {}
    def "B" (references = @./gone.usda@) {}
    def "Remote" (payload = @omniverse://server.invalid/rack.usd@) {}
    def "Looks" (references = @./wood.mtlx@</MaterialX>) {}
    def "Unwanted" (active = false; references = @./other.usda@) {}
    def Mesh "Here" {WEDGE}"""
    scene = load(write("scene.usda", body))
    errors = dict(problems(scene, "error"))
    assert list(errors) == ["/A", "/Remote"]
    assert "gone.usda cannot be found or opened (also /B)" in errors["/A"]
    assert "omniverse://server.invalid/rack.usd" in errors["/Remote"]
    assert "Make a local copy" in errors["/Remote"]
    assert [prim for prim, _ in problems(scene, "warning")] == ["/Looks"]
    assert (names(scene), capfd.readouterr().err) == (["/Here"], "")


def test_a_stage_without_units_gets_usds_and_says_so():
    scene = load('def Mesh "M" {WEDGE}', "")
    assert placed(scene).max((0, 1)) == pytest.approx([0.01, 0, 0.02])
    assert ["metersPerUnit" in scene.problems[0].message, "upAxis" in scene.problems[1].message] == [True, True]


def test_a_reference_in_other_units_is_reported_unless_it_is_converted(write):
    write("asset.usda", 'def Xform "Asset" {\ndef Mesh "M" {WEDGE}\n}', CENTIMETRES)
    body = 'def "A" (references = @./asset.usda@</Asset>) {%s}'
    size, side = problems(load(write("raw.usda", body % "")), "warning")
    assert "100 times too big" in size[1]
    assert "by 90 degrees about X" in side[1]
    assert not load(write("converted.usda", body % ops(rotateX=90, scale=(0.01, 0.01, 0.01)))).problems


@pytest.mark.parametrize("parent", ["World", "Fleet"])
def test_files_given_together_keep_their_own_units_and_the_last_wins(write, parent):
    world = write("world.usda", 'def Xform "World" {\ndef Mesh "Wall" {WEDGE}\ndef Cube "Crate" {}\n}')
    car = f'def Xform "Car" {{ {ops(translate={0: (0, 0, 0), 48: (200, 50, 0)})} def Mesh "Body" {{WEDGE}}\n}}'
    vehicle = write("vehicle.usda", f'def Xform "{parent}" {{\n{car}\n}}', CENTIMETRES)
    changes = write("changes.usda", 'over "World" {\nover "Crate" (active = false) {}\n}', "")
    before = vehicle.read_bytes()
    scene = load([world, vehicle, changes])
    expected = [flatten(Usd.Stage.Open(str(path)), 24) for path in (world, vehicle)]
    assert_same_triangles(placed(scene, 1), np.concatenate(expected))
    assert (scene.problems, vehicle.read_bytes()) == ((), before)
    top = scene.hierarchy.nodes["/Fleet" if parent == "Fleet" else "/World/Car"]
    assert scene.hierarchy.matrices[top] == pytest.approx(np.eye(4))


def test_a_users_stage_is_honoured_and_left_alone(write):
    write("part.usda", 'def Cube "Part" {}')
    muted = write("muted.usda", 'def Cube "Muted" {}')
    body = "".join(f'def "{name}" (payload = @./part.usda@</Part>) {{}}\n' for name in ("Loaded", "Unloaded"))
    stage = Usd.Stage.Open(str(write("scene.usda", body, HEADER + "\nsubLayers = [@./muted.usda@]")))
    stage.Unload("/Unloaded")
    stage.MuteLayer(str(muted))
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        stage.DefinePrim("/Sketch", "Cube")
    before = [layer.ExportToString() for layer in stage.GetLayerStack()]
    ours = open_stage(stage)
    Sdf.CreatePrimInLayer(ours.GetSessionLayer(), "/Rig")
    assert sorted(names(load(ours))) == ["/Loaded", "/Sketch"]
    assert [layer.ExportToString() for layer in stage.GetLayerStack()] == before


def test_a_file_that_changed_is_read_again(write):
    path = write("scene.usda", 'def Cube "Old" {}')
    still_open = open_stage(path)
    write("scene.usda", 'def Cube "New" {}')
    assert (names(load(path)), bool(still_open)) == (["/New"], True)


def test_sensors_inside_instances_are_found_with_what_was_authored(write, tmp_path):
    robot = """def Xform "Robot" {
        def OmniLidar "Lidar" (apiSchemas = ["SomeAPI:p002"]) {
            uint omni:sensor:frameLimit = 3
            float3[] omni:sensor:offsets = [(1, 2, 3)]
            token omni:sensor:unset
            asset wpm:table = @./missing.yaml@
            rel wpm:body = </Robot/Body>
        }
        def Cube "Body" {}
        def Sphere "Imu" (apiSchemas = ["NexusImuAPI"]) {}
        def Sphere "Mount" (apiSchemas = ["OmniSensorGenericWpmAPI"]) {}
    }"""
    layer = write("assets/robot.usda", robot)
    body = "".join(f'def "{name}" (instanceable = true; references = @{layer}@</Robot>) {{}}\n' for name in "AB")
    scene = load(write("scene.usda", body))
    assert list(scene.prims) == [f"/{robot}{part}" for robot in "AB" for part in ("", "/Lidar", "/Imu", "/Mount")]
    assert names(scene) == ["/A/Body", "/B/Body"]
    lidar = scene.prims["/B/Lidar"]
    assert lidar.attributes == {
        "omni:sensor:frameLimit": 3,
        "omni:sensor:offsets": [[1, 2, 3]],
        "wpm:table": str(tmp_path / "assets/missing.yaml"),
    }
    assert lidar.attribute_types["omni:sensor:frameLimit"] == "uint"
    assert (lidar.schemas, lidar.relationships, lidar.layer) == (
        ("SomeAPI:p002",),
        {"wpm:body": ("/B/Body",)},
        str(layer),
    )


def test_products_keep_their_tile_order():
    stage = stage_of("""def RenderProduct "P" {
        rel camera = [</B>, </A>]
        rel orderedVars = <Cloud>
        def RenderVar "Cloud" {
            string sourceName = "PointCloud"
            token[] channels = ["Coordinates"]
        }
    }""")
    assert load(stage).products == (
        Product("/P", ("/B", "/A"), (RenderVar("/P/Cloud", "PointCloud", ("Coordinates",)),)),
    )
