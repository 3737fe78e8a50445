import gc

import numpy as np
import pytest
from pxr import Gf, UsdSkel

from characters import CHARACTER
from flattening import assert_same_triangles, flatten, load, placed, problems, stage_of


@pytest.mark.parametrize("instanced", ["false", "true"])
def test_characters_match_usds_own_baking(instanced):
    scene = load(CHARACTER.replace("SHARED", instanced))
    gc.collect()
    assert not scene.problems
    baked = stage_of(CHARACTER.replace("SHARED", "false"))
    # Baking samples every frame, so at 40 frames a second it follows the arcs between the two authored poses.
    baked.SetStartTimeCode(0)
    baked.SetEndTimeCode(2)
    baked.SetFramesPerSecond(40)
    assert UsdSkel.BakeSkinning(baked.Traverse(), Gf.Interval(0, 2))
    for code, tolerance_m in ((0, 1e-5), (0.325, 1e-3), (1, 1e-3), (1.55, 1e-3), (2, 1e-5)):
        assert_same_triangles(placed(scene, code), flatten(baked, code), tolerance_m)


def test_weights_that_do_not_fit_are_reported(capfd):
    scene = load(CHARACTER.replace("SHARED", "false").replace("[1, 0, 1, 0, 1, 0, 1, 0]", "[1, 0]"))
    assert "cannot be skinned" in problems(scene, "error")[0][1]
    assert capfd.readouterr().err == ""


def test_a_character_without_a_skel_root_is_reported():
    scene = load(CHARACTER.replace("SHARED", "false").replace("SkelRoot", "Xform"))
    assert "needs a SkelRoot" in problems(scene, "warning")[0][1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rel skel:skeleton", 'uniform token primvars:skel:skinningMethod = "dualQuaternion"\nrel skel:skeleton'),
        ('["Hip/Knee", "Hip"]', '["Hip/Knee", "Absent"]'),
        ('uniform token[] skel:joints = ["Hip/Knee", "Hip"]', ""),
        ("uniform int[] pointIndices = [1]", "uniform int[] pointIndices = [1]\nIN_BETWEEN"),
        ("[(0.3, 0, 0)]\n            uniform int[] pointIndices = [1]", "[(1,0,0), (0,1,0), (0,0,1), (1,1,1)]"),
        ("rel skel:skeleton", "MOVING_POINTS\nrel skel:skeleton"),
        ("matrix4d primvars:skel:geomBindTransform", "matrix4d unused"),
        ("primvars:skel:", "unused:"),
        (".timeSamples = {0: (0, 0, 0), 2: (1, 0, 0)}", " = (1, 0, 0)"),
    ],
    ids=[
        "dual_quaternions",
        "absent_joint",
        "skeleton_order",
        "in_between",
        "dense_blend",
        "points",
        "no_bind_transform",
        "blend_shapes_only",
        "still_bones",
    ],
)
def test_each_kind_of_skin_matches_usds_own_baking(old, new):
    assert old in CHARACTER
    body = CHARACTER.replace("SHARED", "false").replace(old, new)
    body = body.replace("IN_BETWEEN", "uniform vector3f[] inbetweens:half = [(0, 0.4, 0)] (weight = 0.5)")
    samples = "{0: [(0,0,0), (1,0,0), (0,2,0), (0,0,3)], 2: [(1,0,0), (2,0,0), (0,1,0), (0,0,2)],}"
    body = body.replace("MOVING_POINTS", f"point3f[] points.timeSamples = {samples}")
    body = body.replace("0: [1, 0], 2: [1, 1],", "0: [1, 0], 1: [1, 0.5], 2: [1, 1],")
    scene = load(body)
    assert ['"Absent"' in problem.message for problem in scene.problems] == ([True] if "Absent" in body else [])
    baked = stage_of(body)
    assert UsdSkel.BakeSkinning(baked.Traverse(), Gf.Interval(0, 2))
    for code in (0, 1, 2):
        assert_same_triangles(placed(scene, code), flatten(baked, code))


def test_a_blend_shape_that_does_not_fit_is_reported_although_it_starts_at_no_weight():
    scene = load(CHARACTER.replace("SHARED", "false").replace("pointIndices = [1]", "pointIndices = [7]"))
    assert "its blend shapes do not fit its points" in dict(problems(scene, "error"))["/A/Leg"]


def test_a_primitive_follows_its_joint():
    ball = """def Sphere "Ball" (apiSchemas = ["SkelBindingAPI"]) {
        rel skel:skeleton = </Character/Bones>
        int[] primvars:skel:jointIndices = [1] (interpolation = "constant")
        float[] primvars:skel:jointWeights = [1] (interpolation = "constant")
    }
    def Mesh "Leg" (active = false; """
    scene = load(CHARACTER.replace("SHARED", "false").replace('def Mesh "Leg" (', ball))
    ball_of_a = placed(scene, 2)[: len(scene.meshes[0].triangles)]
    # The knee is 1 m above the ball and turns about X by an angle with a sine of 0.96. The skeleton moves 1 m along X.
    assert np.linalg.norm(ball_of_a - (1, 0.96, 0.72), axis=2) == pytest.approx(1, abs=1e-5)
