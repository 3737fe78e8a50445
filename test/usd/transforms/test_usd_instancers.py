import pytest

from flattening import assert_flattens_alike, load, names, ops, problems, stage_of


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
def test_instances_are_where_usd_puts_them(attributes):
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
