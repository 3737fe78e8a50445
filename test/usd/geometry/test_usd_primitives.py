import numpy as np
import pytest
from pxr import UsdGeom

from flattening import area_vectors, load, placed, stage_of
from wpm_ros import SceneError
from wpm_ros.usd.geometry import primitives


def prim(kind, name="P", **values):
    """Returns the text of a primitive with these dimensions."""
    lines = [f'token axis = "{value}"' if key == "axis" else f"double {key} = {value}" for key, value in values.items()]
    return f'def {kind} "{name}" {{\n' + "\n".join(lines) + "\n}\n"


SOLIDS = [
    ("Cube", {"size": 3}, 27),
    ("Sphere", {"radius": 2}, 32 * np.pi / 3),
    ("Cylinder", {"radius": 2, "height": 5}, 20 * np.pi),
    ("Cone", {"radius": 2, "height": 6}, 8 * np.pi),
    ("Capsule", {"radius": 2, "height": 5}, 20 * np.pi + 32 * np.pi / 3),
    ("Capsule", {"radius": 2, "height": 0}, 32 * np.pi / 3),
    ("Cylinder_1", {"radiusBottom": 2, "radiusTop": 1, "height": 3}, 7 * np.pi),
    # The hull of two spheres: pi / 3 * (h (R^2 + R r + r^2) (1 + ((R - r) / h)^2) + 2 R^3 + 2 r^3).
    ("Capsule_1", {"radiusBottom": 2, "radiusTop": 1, "height": 4}, np.pi / 3 * (28 * (1 + 1 / 16) + 18)),
]


@pytest.mark.parametrize("axis", "XYZ")
@pytest.mark.parametrize(("kind", "sizes", "volume"), SOLIDS)
def test_solids_are_closed_and_of_the_right_size(kind, sizes, volume, axis):
    stage = stage_of(prim(kind, axis=axis, **sizes))
    triangles = placed(load(stage))
    areas = area_vectors(triangles)
    assert (areas * triangles[:, 0]).sum() / 3 == pytest.approx(volume, rel=3 * 6.1e-4)
    assert np.abs(areas.sum(0)).max() < 1e-5
    if kind != "Capsule_1":  # Whose extent USD does not make tight.
        extent = UsdGeom.Boundable.ComputeExtentFromPlugins(UsdGeom.Boundable.Get(stage, "/P"), 0)
        assert [triangles.min((0, 1)), triangles.max((0, 1))] == pytest.approx(np.array(extent), abs=1e-6)


@pytest.mark.parametrize("axis", "XYZ")
def test_a_plane_fills_its_extent_and_faces_its_axis(axis):
    stage = stage_of(prim("Plane", axis=axis, width=2, length=6))
    triangles = placed(load(stage))
    extent = UsdGeom.Boundable.ComputeExtentFromPlugins(UsdGeom.Boundable.Get(stage, "/P"), 0)
    assert triangles.max((0, 1)) == pytest.approx(np.array(extent[1]))
    assert area_vectors(triangles).sum(0) == pytest.approx(12 * np.eye(3)["XYZ".index(axis)])


@pytest.mark.parametrize(("kind", "stated"), [("Sphere", 6.1e-4), ("Cylinder", 3.1e-4), ("Capsule", 6.1e-4)])
def test_the_chord_error_is_as_documented_and_normals_are_exact(kind, stated):
    [mesh] = load(prim(kind, radius=1, height=0 if kind == "Capsule" else 1)).meshes
    triangles, radial = mesh.points[mesh.triangles].astype(float), (1, 1, kind != "Cylinder")
    normals = area_vectors(triangles) / np.linalg.norm(area_vectors(triangles), axis=1, keepdims=True)
    curved = np.linalg.norm(normals * radial, axis=1) > 0.5
    assert 0.9 * stated < 1 - (normals * triangles[:, 0]).sum(1)[curved].min() < stated
    assert np.abs(mesh.normals[curved] - triangles[curved] * radial).max() < 1e-6


def test_shapes_of_one_kind_share_a_mesh():
    body = prim("Cylinder", "A", radius=1) + prim("Cylinder", "B", radius=0.1, height=9, axis="X")
    assert load(body).instances.meshes.tolist() == [0, 0]


def test_an_animated_size_deforms():
    scene = load('def Sphere "P" {\n double radius.timeSamples = {0: 0, 2: 4,}\n}')
    assert np.linalg.norm(placed(scene, 0.5), axis=2) == pytest.approx(1)


@pytest.mark.parametrize(
    "knots", ["0: 1; post curve (0.7, 0), 2: 3; pre (0.7, 0),", "0: 1; post held, 1: 2; post linear, 2: 3,"]
)
def test_a_size_follows_its_spline(knots):
    stage = stage_of(f'def Cube "P" {{\n double size.spline = {{{knots}}}\n}}')
    scene = load(stage)
    for seconds in (0, 0.3, 0.99, 1, 1.7, 2, 3):
        expected = stage.GetAttributeAtPath("/P.size").Get(seconds)
        assert 2 * placed(scene, seconds).max() == pytest.approx(expected, abs=1e-4)


def test_shapes_with_one_animation_share_a_mesh():
    body = "".join(f'def Sphere "{name}" {{\n double radius.timeSamples = {{0: 1, 2: 4,}}\n}}\n' for name in "AB")
    assert load(body).instances.meshes.tolist() == [0, 0]


@pytest.mark.parametrize("kind", ["Cube", "Sphere", "Cone", "Cylinder", "Capsule"])
def test_a_thousand_shapes_of_different_sizes_share_a_few_meshes(kind):
    names = primitives.DIMENSIONS[kind]
    sizes = np.random.default_rng(0).uniform(0.1, 2, (1000, len(names)))
    body = "".join(prim(kind, f"P{row}", **dict(zip(names, size, strict=True))) for row, size in enumerate(sizes))
    assert sum(len(mesh.triangles) for mesh in load(body).meshes) < 300_000


def test_too_many_animated_shapes_are_refused_before_any_is_built(monkeypatch):
    monkeypatch.delattr(primitives, "tessellate")
    samples = "double radius.timeSamples = {0: 1, 1: %d,}"
    body = "".join(f'def Sphere "P{row}" {{\n{samples % (row + 2)}\n}}\n' for row in range(900))
    with pytest.raises(SceneError, match="bytes of deforming geometry; the limit is 4,000,000,000"):
        load(body)
