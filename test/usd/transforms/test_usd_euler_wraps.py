import numpy as np
import pytest
from pxr import UsdGeom

from flattening import HEADER, load, ops, problems, stage_of
from wpm_ros import Simulation
from wpm_ros.core.rotations import matrix_from_rpy

AT_24_FPS = HEADER.replace("Second = 1", "Second = 24")


def wrapped(degrees, lowest=-180):
    return float((degrees - lowest) % 360 + lowest)


def assert_turns(scene, last_s, angles_deg):
    """Checks the first prim against `angles_deg`, which gives roll, pitch and yaw for an array of seconds."""
    times_ns = np.linspace(0, last_s * 1e9, 997).astype(np.int64)
    expected = matrix_from_rpy(np.radians(np.stack(np.broadcast_arrays(*angles_deg(times_ns / 1e9)), -1)))
    assert np.abs(scene.hierarchy.animations[0].matrices(times_ns)[:, :3, :3] - expected).max() < 1e-5
    [(prim, message)] = problems(scene, "note")
    assert prim == "/X"
    assert "wrap between frames" in message


@pytest.mark.parametrize("lowest", [-180, 0])
@pytest.mark.parametrize(("rate_deg_s", "frames_apart"), [(36, 1), (-36, 1), (2400, 1), (30, 24)])
def test_a_steady_turn_stays_steady(lowest, rate_deg_s, frames_apart):
    keys = {frame: wrapped(7 + rate_deg_s * frame / 24, lowest) for frame in range(0, 361, frames_apart)}
    scene = load(f'def Xform "X" {{{ops(rotateZ=keys)}}}', AT_24_FPS)
    assert_turns(scene, 15, lambda seconds: (0, 0, 7 + rate_deg_s * seconds))


def test_each_of_three_angles_may_wrap():
    keys = {frame: (wrapped(170 + 2 * frame), 20, wrapped(-160 - 3 * frame)) for frame in range(13)}
    scene = load(f'def Xform "X" {{{ops(rotateXYZ=keys)}}}', AT_24_FPS)
    assert_turns(scene, 0.5, lambda seconds: (170 + 48 * seconds, 20, -160 - 72 * seconds))


def test_a_pitch_through_the_vertical_does_not_spin():
    keys = {0: (0, 81, 0), 1: (0, 87, 0), 2: (180, 87, 180), 3: (180, 81, -180)}
    scene = load(f'def Xform "X" {{{ops(rotateXYZ=keys)}}}', AT_24_FPS)
    assert_turns(scene, 3 / 24, lambda seconds: (0, 81 + 144 * seconds, 0))


@pytest.mark.parametrize("yaw", [180, 179.9])
def test_a_heading_that_flickers_across_the_seam_stays_there(yaw):
    keys = {frame: yaw * (-1) ** frame for frame in range(6)}
    scene = load(f'def Xform "X" {{{ops(translate={0: (0, 0, 0), 5: (1, 0, 0)}, rotateZ=keys)}}}', AT_24_FPS)
    forward = scene.hierarchy.animations[0].matrices(np.arange(200) * 10**6)[:, :3, 0]
    assert np.abs(forward - (-1, 0, 0)).max() < 2e-3


LONG_TURNS = {
    "two sparse keys": {0: 170, 240: -170},
    "there and back": {0: 0, 24: 350, 48: 0},
    "after a pause": {0: 0, 24: 0, 48: 350},
    "quarters and back": {0: 0, 48: 90, 96: 180, 144: 270, 192: 0},
    "a rotor with two keys": {0: 0, 2: 360},
    "a rotor keyed on each frame": {frame: 340 * frame for frame in range(5)},
}


@pytest.mark.parametrize("keys", LONG_TURNS.values(), ids=LONG_TURNS)
def test_a_long_turn_that_is_meant_is_kept(keys):
    stage = stage_of(f'def Xform "X" {{{ops(rotateZ=keys)}}}', AT_24_FPS)
    scene, codes = load(stage), np.linspace(0, max(keys), 101)
    expected = [UsdGeom.Xformable(stage.GetPrimAtPath("/X")).GetLocalTransformation(code) for code in codes]
    found = scene.hierarchy.animations[0].matrices(np.rint(codes / 24 * 1e9))
    assert np.abs(found - np.transpose(expected, (0, 2, 1))).max() < 1e-5
    assert not scene.problems


def test_a_gyro_reads_the_steady_rate_through_the_wrap(tmp_path):
    keys = {frame: (0, 0, wrapped(162 + 1.5 * frame)) for frame in range(25)}
    rig = tmp_path / "rig.yaml"
    rig.write_text("sensors: [{name: imu, preset: imu, parent: X, overrides: {gyroNoise: 0}}]")
    with Simulation(stage_of(f'def Xform "X" {{{ops(rotateXYZ=keys)}}}', AT_24_FPS), rig=rig, device="cpu") as sim:
        sim.step(0.2)
        rates = [frame["angular_velocity"][2] for frame in sim.step(0.6)]
    assert len(rates) > 10
    assert rates == pytest.approx([np.radians(36)] * len(rates), abs=1e-3)
