"""Builds stages from text, and computes their triangles both with USD's own functions and from a loaded scene."""

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom

from wpm_ros.scene.motion import Motion
from wpm_ros.sensors.kinds import SENSOR_PATTERNS
from wpm_ros.usd import open_stage, read_scene

HEADER = 'metersPerUnit = 1\nupAxis = "Z"\ntimeCodesPerSecond = 1'
CENTIMETRES = 'metersPerUnit = 0.01\nupAxis = "Y"\ntimeCodesPerSecond = 24'
WEDGE = """
    point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)]
    int[] faceVertexCounts = [3, 3]
    int[] faceVertexIndices = [0, 1, 2, 0, 3, 1]
    uniform token subdivisionScheme = "none"
"""


def usda(body, header=HEADER):
    """Returns a file's text. `WEDGE` in the body stands for the attributes of a small lopsided mesh."""
    return f"#usda 1.0\n(\n{header}\n)\n{body.replace('WEDGE', WEDGE)}\n"


def write(path, body, header=HEADER, newline=None):
    """Writes a stage's text to a file, and returns the file's path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(usda(body, header), "utf-8", newline=newline)
    return path


def ops(**values):
    """Returns the text of transform ops, in order. A dict holds time samples."""
    types = {"transform": "matrix4d", "orient": "quatd"}
    lines = []
    for name, value in values.items():
        kind = types.get(name, "double" if name in ("rotateX", "rotateY", "rotateZ") else "double3")
        suffix = ".timeSamples" if isinstance(value, dict) else ""
        lines.append(f"{kind} xformOp:{name}{suffix} = {value}")
    return "\n".join(["", *lines, f"uniform token[] xformOpOrder = {[f'xformOp:{name}' for name in values]}", ""])


def stage_of(body, header=HEADER):
    """Returns a stage in memory with this body."""
    layer = Sdf.Layer.CreateAnonymous(".usda")
    layer.ImportFromString(usda(body, header))
    return Usd.Stage.Open(layer)


def load(source, header=HEADER):
    """Reads a scene from whatever `open_stage` takes, except that a string is the body of a stage."""
    return read_scene(
        open_stage(stage_of(source, header) if isinstance(source, str) else source), "test", SENSOR_PATTERNS
    )


def problems(scene, severity):
    """Returns the prim and the message of each problem of one severity."""
    return [(problem.prim, problem.message) for problem in scene.problems if problem.severity == severity]


def names(scene):
    """Returns the name of each instance."""
    return [scene.instances.name_of(row) for row in range(len(scene.instances.meshes))]


def flatten(stage, code):
    """Returns the [triangles, 3, 3] corners of the visible Mesh prims, by USD. Their faces must be convex."""
    transforms = UsdGeom.XformCache(code)

    def gather(root, above):
        parts, prims = [np.empty((0, 3, 3))], iter(Usd.PrimRange(root, Usd.TraverseInstanceProxies(Usd.PrimIsActive)))
        for prim in prims:
            is_undefined = above is None and (prim.IsAbstract() or not prim.IsDefined())
            if is_undefined or (
                prim.IsA(UsdGeom.Imageable) and prim.GetAttribute("visibility").Get(code) == "invisible"
            ):
                prims.PruneChildren()
                continue
            matrix = transforms.GetLocalToWorldTransform(prim) * (above or Gf.Matrix4d(1))
            if prim.IsA(UsdGeom.Mesh) and UsdGeom.Mesh(prim).ComputePurpose() in ("default", "render"):
                parts.append(_moved(_fans(UsdGeom.Mesh(prim), code), matrix))
            elif instancer := UsdGeom.PointInstancer(prim):
                prims.PruneChildren()
                prototypes = [stage.GetPrimAtPath(path) for path in instancer.GetPrototypesRel().GetTargets()]
                shapes = [gather(each, transforms.GetLocalToWorldTransform(each).GetInverse()) for each in prototypes]
                indices = np.array(instancer.GetProtoIndicesAttr().Get(code), int)
                mask = np.array(instancer.ComputeMaskAtTime(code) or [True] * len(indices), bool)
                for index, placed in zip(
                    indices[mask], instancer.ComputeInstanceTransformsAtTime(code, code), strict=True
                ):
                    parts.append(_moved(shapes[index], placed * matrix))
        return np.concatenate(parts)

    triangles = gather(stage.GetPseudoRoot(), None) * UsdGeom.GetStageMetersPerUnit(stage)
    return triangles[..., [0, 2, 1]] * (1, -1, 1) if UsdGeom.GetStageUpAxis(stage) == "Y" else triangles


def _fans(mesh, code):
    points, indices = np.array(mesh.GetPointsAttr().Get(code) or ()), mesh.GetFaceVertexIndicesAttr().Get(code)
    triangles, start, holes = [], 0, set(mesh.GetHoleIndicesAttr().Get(code) or ())
    for face, count in enumerate(mesh.GetFaceVertexCountsAttr().Get(code) or ()):
        if face not in holes:
            triangles += [points[[indices[start + corner] for corner in (0, i, i + 1)]] for i in range(1, count - 1)]
        start += count
    return np.reshape(triangles, (-1, 3, 3))


def _moved(triangles, matrix):
    return triangles @ np.array(matrix)[:3, :3] + np.array(matrix)[3, :3]


def placed(scene, seconds=0.0):
    """Returns the [triangles, 3, 3] corners of the scene's instances that are visible at a time."""
    time_ns, instances, parts = round(seconds * 1e9), scene.instances, [np.empty((0, 3, 3))]
    if not len(instances.nodes):
        return parts[0]
    matrices = Motion(scene).matrices(instances.nodes, time_ns)[:, 0] @ instances.matrices
    for row, matrix in enumerate(matrices):
        shown, mesh = instances.visibility.get(row), scene.meshes[instances.meshes[row]]
        if shown and shown.initially == bool(np.count_nonzero(shown.flips_ns <= time_ns) % 2):
            continue
        points = mesh.points
        if keys := mesh.deformation:
            key, share = divmod(np.interp(time_ns, keys.times_ns, np.arange(len(keys.times_ns))), 1)
            points = (1 - share) * keys.points_at(int(key)) + share * keys.points_at(int(key) + (share > 0))
        parts.append(_moved(points[mesh.triangles], matrix.T))
    return np.concatenate(parts)


def assert_same_triangles(found, expected, tolerance_m=1e-5):
    """Checks that two sets of triangles are the same, in any order."""
    assert len(found) == len(expected)
    if len(found):
        gaps = np.abs(found[:, None] - expected).max((2, 3))
        assert max(gaps.min(0).max(), gaps.min(1).max()) < tolerance_m


def assert_flattens_alike(stage, codes=(0.0,), tolerance_m=1e-5):
    """Checks that the loaded scene has USD's triangles at each time code, and returns the scene."""
    scene = load(stage)
    assert not problems(scene, "error"), scene.problems
    assert any(len(flatten(stage, code)) for code in codes)
    for code in codes:
        assert_same_triangles(placed(scene, code / stage.GetTimeCodesPerSecond()), flatten(stage, code), tolerance_m)
    return scene


def area_vectors(triangles):
    """Returns each triangle's normal, with its area as its length."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
