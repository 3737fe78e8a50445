import numpy as np
import pytest
from pxr import Usd, UsdGeom

from flattening import area_vectors, assert_flattens_alike, load, names, ops, placed, problems, stage_of
from stages import add_mesh, new_stage
from wpm_ros.core.rotations import matrix_from_rpy


def mesh_of(points, faces, /, **attributes):
    """Returns a stage with one mesh, on which `attributes` are set."""
    stage = new_stage()
    prim = add_mesh(stage, "/World/Mesh", points, faces)
    for name, value in attributes.items():
        prim.GetAttribute(name).Set(value)
    return stage


def signed_area(outline):
    """Returns the area of a flat outline by the shoelace formula."""
    x, y = np.transpose(outline)
    return (x * np.roll(y, -1) - y * np.roll(x, -1)).sum() / 2


def test_concave_faces_of_any_size_and_direction_are_covered_exactly():
    rng = np.random.default_rng(0)
    stage = new_stage()
    points, faces, expected = [], [], []
    for size in rng.integers(4, 30, 300):
        angles = (np.arange(size) + rng.uniform(0, 0.9, size)) * 2 * np.pi / size
        outline = rng.uniform(0.1, 1, (size, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
        turn = matrix_from_rpy(rng.uniform(-3, 3, 3))
        faces.append(np.arange(size) + len(points))
        points += list(outline @ turn[:, :2].T)
        expected += [signed_area(outline)]
    add_mesh(stage, "/World/Mesh", points, faces)
    areas = np.linalg.norm(area_vectors(placed(load(stage))), axis=1)
    starts = np.cumsum([0, *(len(face) - 2 for face in faces[:-1])])
    assert np.add.reduceat(areas, starts) == pytest.approx(expected, abs=1e-5)


OUTLINES = {
    "dart": [(0, 0), (2, 1), (4, 0), (2, 4)],
    "comb": [(0, 0), (5, 0), (5, 3), (4, 3), (4, 1), (3, 1), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)],
    "keyhole": [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0), (1, 1), (1, 3), (3, 3), (3, 1), (1, 1)],
    "collinear": [(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 1)],
    "repeated": [(0, 0), (2, 0), (2, 0), (2, 1), (1, 1), (1, 1), (1, 2), (0, 2)],
}


@pytest.mark.parametrize("outline", OUTLINES.values(), ids=OUTLINES)
def test_awkward_outlines_are_covered_from_any_first_corner(outline):
    for first in range(len(outline)):
        stage = mesh_of([(x, y, 0) for x, y in outline], [np.roll(np.arange(len(outline)), first)])
        areas = area_vectors(placed(load(stage)))[:, 2]
        assert areas.min() > 0
        assert areas.sum() == signed_area(outline)


SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]


def test_a_face_that_crosses_itself_still_loads():
    stage = mesh_of([*SQUARE, (2, 2, 0), (-1, 0.3, 0)], [(0, 2, 1, 3, 4, 5)])
    assert len(placed(load(stage))) > 0


def test_a_warped_quad_is_split_from_its_first_corner_however_it_is_turned():
    for angles in np.random.default_rng(0).uniform(-3, 3, (40, 3)):
        points = np.array([(0, 0, 0), (3, 0.2, 0.1), (1, 1, 0), (0, 0.2, 0.5)]) @ matrix_from_rpy(angles)
        assert load(mesh_of(points, [(0, 1, 2, 3)])).meshes[0].triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_left_handed_faces_point_the_other_way():
    assert area_vectors(placed(load(mesh_of(SQUARE, [(0, 1, 2, 3)], orientation="leftHanded"))))[:, 2].sum() == -1


def test_holes_and_degenerate_faces_are_left_out():
    faces = [(0, 1), (0, 1, 2), (0, 0, 1), (0, 2, 3), (0, 1, 4), (2,)]
    scene = load(mesh_of([*SQUARE, (2, 0, 0), (np.nan, 0, 0)], faces, holeIndices=[1]))
    assert scene.meshes[0].triangles.tolist() == [[0, 2, 3]]
    assert np.isfinite(scene.meshes[0].points).all()
    assert not scene.problems


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"faceVertexIndices": [0, 1, 2, 4]}, "4 points"),
        ({"faceVertexIndices": [0, 1, 2, -1]}, "from -1"),
        ({"faceVertexCounts": [3]}, "adds up to 3"),
        ({"faceVertexCounts": [2**31 - 1]}, "adds up to 2147483647"),
        ({"faceVertexCounts": [7, -3]}, "negative"),
        ({"points": []}, "no points"),
        ({"points": [*SQUARE[:3], (0, float("inf"), 0)]}, "not finite"),
    ],
)
def test_a_broken_mesh_is_skipped_by_name(changes, cause):
    stage = mesh_of(SQUARE, [(0, 1, 2, 3)], **changes)
    add_mesh(stage, "/World/Sound", SQUARE, [(0, 1, 2)])
    scene = load(stage)
    [(prim, message)] = problems(scene, "error")
    assert (prim, names(scene)) == ("/World/Mesh", ["/World/Sound"])
    assert cause in message


@pytest.mark.parametrize(
    "prim",
    [
        'def Mesh "Bad" {\n string points = "x"\n int[] faceVertexCounts = [3]\n int[] faceVertexIndices = [0,1,2]\n}',
        'def Mesh "Bad" {\n float[] faceVertexCounts = [3]\n}',
        'def Sphere "Bad" {\n string radius = "big"\n}',
        'def Sphere "Bad" {\n double radius = -1\n}',
        'def Cone "Bad" {\n double height = nan\n}',
        'def Cube "Bad" {' + ops(translate="(nan, 0, 0)") + "}",
    ],
)
def test_values_of_the_wrong_kind_cost_only_their_prim(prim):
    scene = load(prim + '\ndef Mesh "Sound" {WEDGE}')
    assert [prim for prim, _ in problems(scene, "error")] == ["/Bad"]
    assert names(scene) == ["/Sound"]
    assert np.isfinite(scene.hierarchy.matrices).all()


TETRAHEDRA = """
    point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3), (1, 2, 3)]
    int4[] tetVertexIndices = [(0, 1, 2, 3), (1, 2, 3, 4)]
"""


def test_a_tet_mesh_is_traced_as_its_surface():
    scene = load(f'def TetMesh "T" {{{TETRAHEDRA}}}')
    triangles = placed(scene)
    assert (len(triangles), scene.problems) == (6, ())
    # The two tetrahedra have volumes of 1 and 2, and the face that they share is inside.
    assert (area_vectors(triangles) * triangles[:, 0]).sum() / 3 == pytest.approx(3)


def test_a_tet_mesh_keeps_its_authored_surface_and_deforms():
    scene = load(f"""def TetMesh "T" {{{TETRAHEDRA}
        int3[] surfaceFaceVertexIndices = [(0, 2, 1)]
        point3f[] points.timeSamples = {{0: [(0,0,0), (1,0,0), (0,2,0)], 2: [(0,0,4), (1,0,4), (0,2,4)],}}
    }}""")
    assert placed(scene, 1).tolist() == [[[0, 0, 2], [0, 2, 2], [1, 0, 2]]]


def test_a_broken_tet_mesh_names_its_own_attribute():
    scene = load(f'def TetMesh "T" {{{TETRAHEDRA.replace("3, 4)", "3, 9)")}}}')
    assert "tetVertexIndices runs from 0 to 9" in dict(problems(scene, "error"))["/T"]


TILTS = np.array([(0.6, 0, 0.8), (0, 0.6, 0.8), (-0.6, 0, 0.8), (0, -0.6, 0.8), (0, 0, 1), (0.8, 0, 0.6)], np.float32)


@pytest.mark.parametrize(
    ("interpolation", "count", "rows"),
    [
        ("constant", 1, [[0, 0, 0], [0, 0, 0]]),
        ("uniform", 2, [[0, 0, 0], [1, 1, 1]]),
        ("vertex", 4, [[0, 1, 2], [0, 2, 3]]),
        ("faceVarying", 6, [[0, 1, 2], [3, 4, 5]]),
    ],
)
def test_authored_normals_reach_their_corners(interpolation, count, rows):
    stage = mesh_of(SQUARE, [(0, 1, 2), (0, 2, 3)], normals=3 * TILTS[:count])
    UsdGeom.Mesh.Get(stage, "/World/Mesh").SetNormalsInterpolation(interpolation)
    assert load(stage).meshes[0].normals == pytest.approx(TILTS[np.array(rows)], abs=1e-6)


def test_an_indexed_primvar_beats_normals_and_unusable_ones_become_flat():
    scene = load("""def Mesh "M" {WEDGE
        normal3f[] normals = [(1, 1, 1), (1, 1, 1), (1, 1, 1), (1, 1, 1)]
        normal3f[] primvars:normals = [(nan, 0, 0), (0.6, 0, 0.8)] (interpolation = "uniform")
        int[] primvars:normals:indices = [1, 0]
    }""")
    assert scene.meshes[0].normals[:, 0] == pytest.approx(np.array([(0.6, 0, 0.8), (0, 1, 0)]))


@pytest.mark.parametrize(
    "normals", ["normal3f[] normals = [(0, 1, 1)]", "float3 normals = (0, 1, 1)", "int normals = 7"]
)
def test_unusable_normals_are_reported_and_the_mesh_stays(normals):
    scene = load(f'def Mesh "M" {{WEDGE{normals}\n}}')
    assert scene.meshes[0].normals is None
    assert "normals are ignored" in problems(scene, "warning")[0][1]


@pytest.mark.parametrize(("sides", "is_smooth"), [(24, True), (4, False)])
def test_a_subdivision_mesh_is_listed_and_smoothed_except_at_sharp_edges(sides, is_smooth):
    angles = np.arange(sides) * 2 * np.pi / sides
    points = [(np.cos(angle), np.sin(angle), z) for z in (0, 1) for angle in angles]
    faces = [(i, (i + 1) % sides, (i + 1) % sides + sides, i + sides) for i in range(sides)]
    scene = load(mesh_of(points, faces, subdivisionScheme="catmullClark"))
    [mesh] = scene.meshes
    assert "subdivision" in problems(scene, "note")[0][1]
    assert mesh.normals == (pytest.approx(mesh.points[mesh.triangles] * (1, 1, 0), abs=1e-5) if is_smooth else None)


def test_equal_meshes_share_without_being_instances():
    assert load('def Mesh "A" {WEDGE}\ndef Mesh "B" {WEDGE}').instances.meshes.tolist() == [0, 0]


def test_double_precision_points_far_away_keep_their_detail():
    points = np.array(SQUARE) * 0.1 + (5e6 + 0.123, 0, 0)
    stage = stage_of(f"""def Mesh "M" {{
        point3d[] points = {list(map(tuple, points.tolist()))}
        int[] faceVertexCounts = [4]
        int[] faceVertexIndices = [0, 1, 2, 3]
    }}""")
    assert_flattens_alike(stage, tolerance_m=1e-7)


def test_points_move_between_samples_and_a_broken_sample_is_reported():
    body = """def Mesh "M" {WEDGE
        point3f[] points.timeSamples = {
            1: [(0,0,0), (1,0,0), (1,0,0), (0,0,3)], 3: [(0,1,0), (4,0,0), (0,2,1), (0,0,5)],
        }
    }"""
    stage = stage_of(body)
    assert_flattens_alike(stage, (0, 1.5, 3, 4))
    stage.SetInterpolationType(Usd.InterpolationTypeHeld)
    assert_flattens_alike(stage, (0, 2.999, 3))
    stage.GetAttributeAtPath("/M.points").Set([(np.nan, 0, 0)] * 4, 4)
    stage.GetAttributeAtPath("/M.points").Set([(0, 0, 0)], 5)
    scene = load(stage)
    assert "at time code 4, points has a value that is not finite" in dict(problems(scene, "error"))["/M"]
    keys = scene.meshes[0].deformation
    assert np.isfinite([keys.points_at(key) for key in range(len(keys.times_ns))]).all()


def test_faces_may_change_over_time():
    stage = stage_of("""def Mesh "M" {
        point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (0,1,0)], 2: [(0,0,1), (1,0,1), (1,1,1), (0,1,1)],}
        int[] faceVertexCounts.timeSamples = {0: [3], 1: [3], 2: [4],}
        int[] faceVertexIndices.timeSamples = {0: [0, 1, 2], 1: [0, 1, 2], 2: [0, 1, 2, 3],}
    }""")
    assert len(assert_flattens_alike(stage, (0, 1.9, 2, 3)).meshes) == 2


@pytest.mark.parametrize("kind", ["BasisCurves", "Points", "Volume", "NurbsPatch", "NurbsCurves", "HermiteCurves"])
def test_what_is_not_traced_is_listed_once(kind):
    scene = load("".join(f'def {kind} "P{index}" {{}}\n' for index in range(9)))
    [(prim, message)] = problems(scene, "warning")
    assert prim == "/P0"
    assert f"{kind} prims are not traced" in message
    assert "/P5 and 3 more" in message
