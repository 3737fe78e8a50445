import gc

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
