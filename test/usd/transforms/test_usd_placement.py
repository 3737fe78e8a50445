import subprocess
import sys

import numpy as np
import pytest

from flattening import assert_flattens_alike, load, names, ops, placed, problems, stage_of, usda

SHEAR = ((1, 0.5, 0, 0), (0, 2, 0, 0), (0.3, 0, -1, 0), (4, 5, 6, 1))
NESTED = f"""
class "Leaf" {{
    def Mesh "Mesh" {{WEDGE {ops(translate=(0, 1, 0), rotateX={0: 0, 4: 100})} }}
}}
class "Branch" {{
    def Xform "A" (instanceable = true; references = </Leaf>) {{ {ops(scale=(-1, 2, 3))} }}
    def Xform "B" (instanceable = true; references = </Leaf>) {{ {ops(transform=SHEAR)} }}
}}
def Xform "World" {{ {ops(translate=(1, 2, 3), rotateXYZ=(10, 20, 30))}
    def Xform "One" (instanceable = true; references = </Branch>) {{ {ops(rotateZ=45)} }}
    def Xform "Two" (instanceable = true; references = </Branch>) {{ {ops(rotateY={0: 0, 4: 30})} }}
    def Mesh "Reset" {{WEDGE
        double3 xformOp:translate = (7, 0, 0)
        uniform token[] xformOpOrder = ["!resetXformStack!", "xformOp:translate"]
    }}
    def Mesh "Off" (active = false) {{WEDGE}}
    over Mesh "Undefined" {{WEDGE}}
}}
"""


@pytest.mark.parametrize("header", ['metersPerUnit = 1\nupAxis = "Z"', 'metersPerUnit = 0.01\nupAxis = "Y"'])
def test_nested_instances_share_one_mesh_in_any_units(header):
    scene = assert_flattens_alike(stage_of(NESTED, header), (0, 1.3, 4))
    assert len(scene.meshes) == 1
    assert names(scene) == [f"/World/{a}/{b}/Mesh" for a in ("One", "Two") for b in "AB"] + ["/World/Reset"]
    assert (scene.hierarchy.parents < np.arange(len(scene.hierarchy.parents))).all()


@pytest.mark.parametrize("kind", ["Scope", ""])
def test_the_transform_of_a_scope_is_ignored_aloud(kind):
    scene = assert_flattens_alike(stage_of(f'def {kind} "S" {{ {ops(translate=(5, 0, 0))} def Mesh "M" {{WEDGE}}\n}}'))
    assert "make it an Xform" in problems(scene, "warning")[0][1]


def test_a_prim_of_unknown_type_moves_and_hides_its_children():
    body = f"""def Gadget "G" {{ {ops(translate=(5, 0, 0))}
        token visibility.timeSamples = {{0: "inherited", 1: "invisible",}}
        def Mesh "M" {{WEDGE}}
    }}"""
    scene = load(body)
    assert placed(scene).min((0, 1)).tolist() == [5, 0, 0]
    assert len(placed(scene, 1)) == 0


def test_a_matrix_written_the_wrong_way_round_is_reported():
    transposed = ((1, 0, 0, 5), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))
    ((prim, message),) = problems(load(f'def Cube "C" {{{ops(transform=transposed)}}}'), "warning")
    assert prim == "/C"
    assert "a translation belongs in the last row" in message


def test_a_box_of_no_height_can_be_inverted():
    scene = load(f'def Cube "C" {{ {ops(rotateX=30, scale=(4, 4, 0))} }}')
    assert np.linalg.svd(scene.hierarchy.matrices[0, :3, :3])[1] == pytest.approx([4, 4, 1e-6])


def test_a_hierarchy_may_be_deeper_than_the_python_stack():
    stage = stage_of("")
    stage.DefinePrim("/A" * 1100, "Cube")
    assert len(load(stage).instances.nodes) == 1


def test_proxies_and_guides_do_not_double_what_is_rendered():
    body = "".join(
        f'def Xform "{purpose}" {{\n uniform token purpose = "{purpose}"\n def Mesh "M" {{WEDGE}}\n}}\n'
        for purpose in ("render", "proxy", "guide", "default")
    )
    scene = assert_flattens_alike(stage_of(body))
    assert names(scene) == ["/render/M", "/default/M"]
    assert [prim for prim, _ in problems(scene, "note")] == ["/proxy/M", "/guide/M"]


def test_visibility_combines_down_the_hierarchy():
    stage = stage_of("""def Xform "A" {
        token visibility.timeSamples = {1: "inherited", 3: "invisible", 5: "inherited",}
        def Mesh "Blinks" {WEDGE
            token visibility.timeSamples = {0: "invisible", 2: "inherited", 4: "invisible", 6: "inherited",}
        }
        def Mesh "Hidden" {WEDGE
            token visibility = "invisible"
        }
    }""")
    scene = assert_flattens_alike(stage, np.arange(0, 7, 0.5))
    assert names(scene) == ["/A/Blinks"]
    assert scene.instances.visibility[0].flips_ns.tolist() == [2e9, 3e9, 6e9]


def instancer(attributes, metadata=""):
    return f"""def PointInstancer "P" ({metadata}) {{ {ops(translate=(1, 0, 0), rotateZ=30)}
        rel prototypes = [<Kinds/Plain>, <Kinds/Fan>]
        {attributes}
        over "Kinds" {{
            def Mesh "Plain" {{WEDGE {ops(scale=(1, 2, 1))} }}
            def Xform "Fan" {{ {ops(translate=(0, 0, 2))}
                def Mesh "Blade" {{WEDGE {ops(rotateZ={0: 0, 4: 400})} }}
            }}
        }}
    }}"""


THREE = "int[] protoIndices = [0, 1, 0]\npoint3f[] positions = [(0, 0, 0), (5, 0, 0), (0, 7, 1)]\n"
INSTANCERS = {
    "still": THREE + "float3[] scales = [(1,1,1), (2,1,-1), (3,3,3)]\n"
    + "quath[] orientations = [(1,0,0,0), (0,1,0,0), (.5,.5,.5,.5)]",
    "invisible": THREE + "int64[] ids = [7, 8, 9]\nint64[] invisibleIds.timeSamples = {0: [9], 1: [9, 8], 3: [9, 7],}",
    "moving": THREE
    + "point3f[] positions.timeSamples = {-1: [(0,0,0), (5,0,0), (0,7,1)], 3: [(0,0,0), (9,1,0), (0,0,1)],}\n"
    + "quatf[] orientationsf.timeSamples = {-1: [(1,0,0,0), (1,0,0,0), (1,0,0,0)], "
    + "3: [(1,0,0,0), (.6,0,0,.8), (.8,.6,0,0)],}",
    "thrown": """int[] protoIndices = [0]
        point3f[] positions.timeSamples = {0: [(0,0,0)], 2: [(9,0,0)], 4: [(1,1,1)],}
        vector3f[] velocities.timeSamples = {0: [(1,0,3)], 2: [(0,2,0)], 4: [(0,0,0)],}
        vector3f[] accelerations.timeSamples = {0: [(0,0,-1)], 2: [(0,0,0)], 4: [(0,0,0)],}""",
    "spawning": """int[] protoIndices.timeSamples = {0: [0], 1: [1, 0, 0], 3: [0, 1], 4: [],}
        int64[] ids.timeSamples = {0: [5], 1: [6, 5, 2], 3: [2, 5], 4: [],}
        point3f[] positions.timeSamples = {0: [(0,0,0)], 1: [(1,0,0), (0,5,0), (0,0,7)],
            3: [(2,2,2), (9,0,0)], 4: [],}""",
}  # fmt: skip


@pytest.mark.parametrize("attributes", INSTANCERS.values(), ids=INSTANCERS)
def test_point_instancers(attributes):
    stage = stage_of(instancer(attributes), 'metersPerUnit = 0.5\nupAxis = "Y"\ntimeCodesPerSecond = 2')
    assert len(assert_flattens_alike(stage, (0, 0.7, 1, 1.99, 2, 2.6, 3, 4), 3e-5).meshes) == 1


def test_inactive_ids_are_left_out_and_the_rest_are_named():
    scene = assert_flattens_alike(stage_of(instancer(THREE, "inactiveIds = [0]")))
    assert names(scene) == ["/P[2]/Kinds/Plain", "/P[1]/Kinds/Fan/Blade"]


def test_point_instancers_nest_and_sit_inside_instances():
    stage = stage_of(f"""
    class "Inner" {{\n{instancer(INSTANCERS["invisible"])}\n}}
    class "Outer" {{
        def PointInstancer "O" {{
            rel prototypes = </Outer/O/Group>
            int[] protoIndices = [0, 0]
            int64[] invisibleIds.timeSamples = {{0: [], 2: [1],}}
            point3f[] positions.timeSamples = {{0: [(0, 0, 0), (20, 0, 0)], 4: [(0, 9, 0), (20, 0, 0)],}}
            def Xform "Group" (instanceable = true; references = </Inner>) {{ {ops(rotateX=20)} }}
        }}
    }}
    def Xform "A" (instanceable = true; references = </Outer>) {{ {ops(translate=(0, 0, 50))} }}
    def Xform "B" (instanceable = true; references = </Outer>) {{}}
    """)
    assert "/B/O[1]/Group/P[0]/Kinds/Plain" in names(assert_flattens_alike(stage, (0, 1.5, 2.5, 3.5)))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        (THREE.replace("[0, 1, 0]", "[0, 2, 0]"), "2 prototypes"),
        (THREE.replace("[0, 1, 0]", "[0, 1]"), "as many entries"),
        (THREE.replace("(5,", "(nan,"), "not finite"),
        (THREE.replace("int[] protoIndices", "int[] other"), "no protoIndices"),
    ],
)
def test_a_broken_instancer_is_skipped_by_name(attributes, cause, capfd):
    scene = load(instancer(attributes))
    [(prim, message)] = problems(scene, "error")
    assert (prim, names(scene), capfd.readouterr().err) == ("/P", [], "")
    assert cause in message


@pytest.mark.parametrize(("target", "cause"), [("/G", "its own prototypes"), ("/Gone", "does not exist")])
def test_impossible_prototypes_are_reported(target, cause):
    scene = load(f"""def Xform "G" {{
        def PointInstancer "P" {{
            rel prototypes = <{target}>
            int[] protoIndices = [0]
            point3f[] positions = [(0, 0, 0)]
        }}
    }}""")
    assert cause in problems(scene, "error")[0][1]


REFUSALS = """
import resource, sys
from wpm_ros.core.errors import SceneError
from wpm_ros.sensors.kinds import SENSOR_PATTERNS
from wpm_ros.usd import open_stage, read_scene

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for path in sys.argv[1:]:
    try:
        read_scene(open_stage(path), "scene", SENSOR_PATTERNS)
    except SceneError as error:
        print(error)
"""


def test_scenes_past_the_limits_are_refused_before_they_are_built(tmp_path):
    def copies(level):
        return "".join(f'def "C{i}" (instanceable = true; references = </L{level}>) {{}}\n' for i in range(10))

    native = 'class "L0" {\ndef Cube "C" {}\n}\n'
    native += "".join(f'class "L{level + 1}" {{\n{copies(level)}}}\n' for level in range(12)) + copies(12)
    points = 'def Cube "C" {}'
    for _ in range(5):
        arrays = f"int[] protoIndices = {[0] * 100}\npoint3f[] positions = {[(0, 0, 0)] * 100}"
        points = f'def PointInstancer "C" {{\nrel prototypes = <C>\n{arrays}\n{points}\n}}'
    faces = f"int[] faceVertexCounts = [100002]\nint[] faceVertexIndices = {[0] * 100_002}"
    triangles = f'class Mesh "M" {{\n{faces}\n}}\n'
    triangles += "".join(f'def Mesh "M{i}" (references = </M>) {{}}\n' for i in range(501))
    paths = [tmp_path / f"{index}.usda" for index in range(3)]
    for path, body in zip(paths, (native, points, triangles), strict=True):
        path.write_text(usda(body))
    lines = subprocess.run([sys.executable, "-c", REFUSALS, *paths], capture_output=True, text=True, check=True).stdout
    expected = ("prims, counting those inside instances; the", "instances; the limit is 4,000,000", "is 50,000,000")
    for line, words in zip(lines.splitlines(), expected, strict=True):
        assert line.startswith("scene: /")
        assert words in line
