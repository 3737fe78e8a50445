"""What a gprim or its material authors in vain is reported, and what is harmless is not."""

import pytest

from flattening import load, problems

SUBSET = """def GeomSubset "S" (apiSchemas = ["MaterialBindingAPI"]) {
    rel material:binding = </M>
    %s
}"""
LINE = "point3f[] points = [(0, 0, 0), (1, 0, 0), (2, 0, 0)]"
ONE_FACE = "int[] faceVertexCounts = [3]\nint[] faceVertexIndices = [0, 1, 2]"


def with_gprim(kind, body):
    return load(f'def Material "M" {{}}\ndef {kind} "P" {{\n{body}\n}}')


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("Mesh", "", "it has no faces"),
        ("Mesh", LINE, "it has no faces"),
        ("Mesh", f"{LINE}\n{ONE_FACE}", "has no area"),
        ("Mesh", "WEDGE int[] holeIndices = [0, 1]", "is a hole"),
        ("TetMesh", LINE, "it has no faces"),
        ("Cube", "double size = 0", "its size is zero"),
        ("Sphere", "double radius = 0", "its size is zero"),
        ("Plane", "double width = 0", "its size is zero"),
        ("Cylinder", "double radius = 0", "its size is zero"),
        ("Capsule", "double radius = 1e-300", "its size is zero"),
    ],
)
def test_a_gprim_that_gives_no_surface_is_a_warning(kind, body, cause):
    scene = with_gprim(kind, body)
    [(prim, message)] = problems(scene, "warning")
    assert (prim, scene.meshes) == ("/P", ())
    assert cause in message


@pytest.mark.parametrize(
    ("kind", "body", "severity", "cause"),
    [
        ("Cube", "double width = 3", "warning", "width has no effect; a Cube is sized by size"),
        ("Sphere", "double size = 3", "warning", "size has no effect"),
        ("Cylinder", "double radiusTop = 3", "warning", "radiusTop has no effect"),
        ("Capsule_1", "double radius = 3", "warning", "sized by radiusBottom, radiusTop, height"),
        ("Cube", "float3[] extent = [(-5, -5, 0), (5, 5, 1)]", "warning", "extent does not change its size"),
        ("Cube", SUBSET % "int[] indices = [0]", "warning", "only subsets of a mesh's faces count"),
        ("Mesh", "WEDGE" + SUBSET % 'uniform token elementType = "point"', "warning", "its material has no effect"),
        ("Mesh", "WEDGE" + SUBSET % "int[] indices.timeSamples = {0: [0], 1: [1],}", "warning", "indices is animated"),
        ("Mesh", "WEDGE int[] holeIndices = [2]", "warning", "holeIndices names faces"),
        ("Mesh", "WEDGE rel skel:blendShapeTargets = </M>", "warning", "is not skinned"),
        ("Mesh", "WEDGE vector3f[] velocities = [(1, 0, 0)]", "note", "velocities is ignored"),
        ("Mesh", "WEDGE float[] primvars:displayOpacity = [0]", "note", "displayOpacity is ignored"),
    ],
)
def test_an_attribute_without_effect_is_reported_and_the_gprim_stays(kind, body, severity, cause):
    scene = with_gprim(kind, body)
    [problem] = scene.problems
    assert (problem.severity, len(scene.meshes)) == (severity, 1)
    assert cause in problem.message


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("Cube", "float3[] extent = [(-1, -1, -1), (1, 1, 1)]"),
        ("Cube", "double size = 1\nfloat3[] extent = [(-50, -50, -50), (50, 50, 50)]"),
        ("Cylinder", 'token axis = "X"\nfloat3[] extent = [(-1, -1, -1), (1, 1, 1)]'),
        ("Mesh", "WEDGE vector3f[] velocities = [(0, 0, 0)]\nfloat[] primvars:displayOpacity = [1]"),
        ("Mesh", "WEDGE uniform bool doubleSided = true\nfloat3[] extent = [(0, 0, 0), (0, 0, 0)]"),
        ("Mesh", "WEDGE" + SUBSET % "int[] indices = [0]"),
    ],
)
def test_what_exporters_write_by_habit_is_not_reported(kind, body):
    assert not with_gprim(kind, body).problems


@pytest.mark.parametrize(
    ("inputs", "label", "causes"),
    [
        ("float inputs:opacity.connect = </M/Texture.outputs:a>", "", ["opacity texture is ignored"]),
        ("float inputs:opacity = 0.2", "", ["for glass, give it a non-visual label"]),
        ("float inputs:opacity = 0.2", 'token inputs:nonvisual:base = "plastic"', []),
        ("float inputs:displacement.connect = </M/Texture.outputs:a>", "", ["displacement is ignored"]),
        ("float inputs:displacement = 0\nfloat inputs:opacity = 1", "", []),
    ],
)
def test_shading_that_changes_a_rendered_outline_is_noted(inputs, label, causes):
    scene = load(f"""def Material "M" {{
        {label}
        token outputs:surface.connect = </M/Surface.outputs:surface>
        def Shader "Surface" {{\n{inputs}\ntoken outputs:surface\n}}
        def Shader "Texture" {{\nfloat outputs:a\n}}
    }}
    def Cube "C" (apiSchemas = ["MaterialBindingAPI"]) {{\nrel material:binding = </M>\n}}""")
    for (prim, message), cause in zip(problems(scene, "note"), causes, strict=True):
        assert prim == "/M"
        assert cause in message
