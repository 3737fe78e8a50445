from flattening import load, names, stage_of, write
from wpm_ros.scene.data import Product, RenderVar


def test_sensors_inside_instances_are_found_with_what_was_authored(tmp_path):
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
    layer = write(tmp_path / "assets/robot.usda", robot)
    body = "".join(f'def "{name}" (instanceable = true; references = @{layer}@</Robot>) {{}}\n' for name in "AB")
    scene = load(write(tmp_path / "scene.usda", body))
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
