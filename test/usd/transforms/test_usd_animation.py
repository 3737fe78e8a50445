import numpy as np
import pytest
from pxr import Usd, UsdGeom

from flattening import HEADER, load, ops, problems, stage_of, usda
from wpm_ros.core.rotations import matrix_from_rpy

TURNED = ((0, 1, 0, 0), (-1, 0, 0, 0), (0, 0, 1, 0), (3, 0, 0, 1))
IDENTITY = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))


def spline(kind, name, knots):
    return f'\n{kind} xformOp:{name}.spline = {{ {knots} }}\nuniform token[] xformOpOrder = ["xformOp:{name}"]\n'


def followed(stage, path="/X"):
    """The trajectory, once it is shown to stay within the tolerances of what USD computes."""
    scene, times_ns = load(stage), np.random.default_rng(0).integers(0, 5e9, 400)
    assert not scene.problems
    times_ns = np.concatenate([times_ns, np.arange(6) * 10**9])
    trajectory = scene.hierarchy.animations[scene.hierarchy.nodes[path]]
    xformable = UsdGeom.Xformable(stage.GetPrimAtPath(path))
    expected = np.array([xformable.GetLocalTransformation(time / 1e9) for time in times_ns]).transpose(0, 2, 1)
    errors = np.linalg.norm(trajectory.matrices(times_ns) - expected, axis=1)
    assert errors[:, 3].max() < 2e-5
    assert (errors[:, :3].max(1) < 2e-6 * np.linalg.norm(expected[:, :3, :3], axis=1).max(1)).all()
    return trajectory


EXACT = {
    "line": ops(translate={1: (0, 0, 0), 4: (30, 1, 2)}, rotateXYZ=(10, 20, 30)),
    "turn": ops(translate={1: (5e6, 0, 0), 4: (5e6, 9, 0)}, rotateXYZ={1: (90, 0, 0), 4: (90, 0, 120)}),
    "slerp": ops(orient={1: (1, 0, 0, 0), 4: (0.5, 0.5, 0.5, 0.5)}, scale={1: (1, 1, 1), 4: (2, 3, 1)}),
    "mirrored": ops(rotateY={1: 0, 4: 60}, scale=(-1, 2, 1)),
    "matrix": ops(transform={1: IDENTITY, 4: TURNED}),
}


@pytest.mark.parametrize("transform", EXACT.values(), ids=EXACT)
def test_no_keys_are_added_where_interpolation_is_exact(transform):
    assert followed(stage_of(f'def Xform "X" {{{transform}}}')).times_ns.tolist() == [1e9, 4e9]


CURVED = {
    "two turns": ops(rotateZ={0: 0, 4: 720}),
    "tilted spin": ops(translate={0: (0, 0, 0), 3: (9, 1, 0)}, rotateX=40, rotateY={1: 0, 4: -900}, scale=(2, -1, 3)),
    "two spins": ops(rotateX={0: 0, 4: 60}, rotateY={0: 0, 4: 60}),
    "growing spin": ops(rotateZ={0: 0, 4: 400}, scale={0: (1, 1, 1), 4: (3, 2, 1)}),
    "orbit": ops(rotateZ={0: 0, 4: 360}, translate=(10, 0, 0)),
    "tumble": ops(rotateXYZ={0: (0, 0, 0), 2: (50, 70, 200), 4: (0, 10, 0)}),
    "other order": ops(rotateZXY={0: (0, 0, 0), 4: (50, 70, 20)}),
    "squeezed": ops(scale=(1, 2, 1), rotateZ={0: 0, 4: 50}),
    "pivot": ops(translate=(1, 2, 0), rotateZ={0: 0, 4: 90}).replace("']", "', '!invert!xformOp:translate']"),
    "blocked": ops(translate={0: (1, 0, 0), 1: (2, 0, 0), 2: None, 3: (4, 0, 0)}),
    "spline": spline("double", "rotateZ", "0: 0; post curve (1, 0), 4: 90; pre (1, 0),"),
    "stepped spline": spline("double", "translateX", "0: 0; post held, 2: 1; post linear, 4: 5,"),
    "looping spline": spline(
        "double", "translateY", "post: loop repeat, 0: 0; post curve (0.3, 0), 1: 1; pre (0.3, 0),"
    ),
    "sloped spline": spline("double", "rotateX", "post: linear, 0: 0; post linear, 1: 200,"),
}


@pytest.mark.parametrize("transform", CURVED.values(), ids=CURVED)
def test_curves_are_followed(transform):
    assert 2 < len(followed(stage_of(f'def Xform "X" {{{transform}}}', HEADER + "\nendTimeCode = 5")).times_ns) < 5000


def test_a_rotor_in_single_precision_needs_few_keys_and_does_not_jitter():
    scene = load('def Xform "X" {' + ops(rotateZ={0: 0, 10: 360_000}).replace("double", "float") + "}")
    trajectory, times_ns = scene.hierarchy.animations[0], np.arange(1000) * 9_999_937
    assert len(trajectory.times_ns) < 4200
    expected = matrix_from_rpy(times_ns[:, None] * (0, 0, 200 * np.pi / 1e9))
    assert np.abs(trajectory.matrices(times_ns)[:, :3, :3] - expected).max() < 2e-6


def test_rounding_in_a_float_spline_is_not_taken_for_a_curve():
    scene = load('def Xform "X" {' + spline("float", "rotateZ", "0: 0; post linear, 10: 36000,") + "}")
    assert len(scene.hierarchy.animations[0].times_ns) < 600


def test_the_tolerance_holds_under_a_scaled_parent():
    orbit = ops(rotateZ={0: 0, 4: 90}, translate=(0.01, 0, 0))
    scene = load(f'def Xform "Big" {{ {ops(scale=(1000, 1000, 1000))} def Xform "X" {{{orbit}}}\n}}')
    positions = scene.hierarchy.animations[1].matrices(np.arange(997) * 4_000_000)[:, :3, 3] * 1000
    assert np.abs(np.linalg.norm(positions, axis=1) - 10).max() < 2e-5


def test_held_interpolation_jumps():
    stage = stage_of(f'def Xform "X" {{{EXACT["line"]}}}')
    stage.SetInterpolationType(Usd.InterpolationTypeHeld)
    assert followed(stage).times_ns.tolist() == [1e9, 4e9, 4e9]


def test_value_clips_and_layer_offsets_are_followed(tmp_path):
    for name, samples in (("a", {0: (0, 0, 0), 2: (2, 0, 0)}), ("b", {0: (0, 5, 0), 2: (0, 9, 0)})):
        (tmp_path / f"{name}.usda").write_text(usda(f'def Xform "X" {{{ops(translate=samples)}}}'))
    body = """def Xform "X" (clips = {
        dictionary default = {
            asset[] assetPaths = [@./a.usda@, @./b.usda@]
            double2[] active = [(0, 0), (2, 1)]
            double2[] times = [(0, 0), (2, 2), (2, 0), (4, 2)]
            string primPath = "/X"
        }
    }) {
        double3 xformOp:translate
        uniform token[] xformOpOrder = ["xformOp:translate"]
    }
    def "Late" (references = @./a.usda@</X> (offset = 1; scale = 1.5)) {}"""
    (tmp_path / "scene.usda").write_text(usda(body))
    stage = Usd.Stage.Open(str(tmp_path / "scene.usda"))
    assert followed(stage).matrices([2 * 10**9 - 1000, 2 * 10**9])[:, 0, 3] == pytest.approx([2, 0], abs=1e-5)
    assert followed(stage, "/Late").times_ns.tolist() == [1e9, 4e9]


def test_samples_that_never_change_are_no_animation():
    assert not load(f'def Xform "X" {{{ops(translate={0: (1, 0, 0), 1: (1, 0, 0)})}}}').hierarchy.animations


def test_a_sample_that_is_not_finite_is_reported():
    scene = load(f'def Xform "X" {{{ops(translate={0: (1, 0, 0), 1: (0, 0, 0), 2: (np.nan, 0, 0)})}}}')
    assert not scene.hierarchy.animations
    assert "xformOp:translate is not finite" in problems(scene, "error")[0][1]


def test_a_stage_loops_only_if_it_asks_to():
    header = HEADER.replace("Second = 1", "Second = 24") + "\nendTimeCode = 60"
    loop = '\ncustomLayerData = {\nbool "wpm:loop" = true\n}'
    assert [load("", each).loop_ns for each in (header, header + loop)] == [None, 2_500_000_000]
    assert "endTimeCode" in problems(load("", HEADER + loop), "warning")[0][1]
