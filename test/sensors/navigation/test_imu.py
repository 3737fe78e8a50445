import logging
from fractions import Fraction

import numpy as np
import pytest
from pxr import Sdf, UsdGeom

import stages
from mounts import BODY, SENSOR, body_stage, dead_reckon, exact_imu, mount, seconds, series, set_float
from wpm_ros import Simulation
from wpm_ros.core.resources import resource_path
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.navigation.config import ImuConfig

G = 9.81
UPRIGHT = (0, 0, 0, 1)


def yawed(angle):
    return 0, 0, np.sin(angle / 2), np.cos(angle / 2)


def circling(time, radius=4.0, rate=0.5):
    """The pose of a car that turns left, and so feels 1 m/s^2 on +y."""
    return (radius * np.sin(rate * time), radius * (1 - np.cos(rate * time)), 0), yawed(rate * time)


def drift(engine, path, duration_s):
    frames = [job.run() for job in engine.advance(duration_s * 10**9)]
    truth = engine.sensors[path].model.poses([frame.end_ns for frame in frames])[0]
    assert np.ptp(truth[:, :3, 3], axis=0).max() > 2
    return np.linalg.norm(dead_reckon(frames, truth[0]) - truth[:, :3, 3], axis=1).max()


def test_level_at_rest_reads_gravity_on_z_at_250_hz():
    frames = Simulation(exact_imu(body_stage((3, 4, 5)))).step(1)
    assert [frame.end_ns for frame in frames] == list(range(4_000_000, 1_000_000_001, 4_000_000))
    assert np.allclose(series(frames, "linear_acceleration"), (0, 0, G), atol=1e-9)
    assert np.allclose(series(frames, "angular_velocity"), 0, atol=1e-12)
    # Facing the stage's north is a quarter turn left from east.
    assert np.allclose(frames[0]["orientation"], yawed(np.pi / 2))


def test_a_forward_right_down_body_reads_in_its_own_axes():
    frame = Simulation(exact_imu(body_stage(rotation={0: (180, 0, 0), 1: (180, 0, 90)}))).step(0.5)[-1]
    assert np.allclose(frame["linear_acceleration"], (0, 0, -G), atol=1e-6)
    assert np.allclose(frame["angular_velocity"], (0, 0, -np.pi / 2), atol=1e-5)


def test_units_up_axis_and_scale_do_not_reach_the_readings():
    stage = exact_imu(body_stage(), position=(50, 0, 0))
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    UsdGeom.SetStageUpAxis(stage, "Y")
    stages.place(stage.GetPrimAtPath(BODY), rotation={0: (0, 0, 0), 2: (0, np.degrees(4), 0)}, scale=(2, 2, 2))
    frame = Simulation(stage).step(1)[-1]
    assert np.allclose(frame["linear_acceleration"], (-4, G, 0), atol=1e-3)
    assert np.allclose(frame["angular_velocity"], (0, 2, 0), atol=1e-4)


@pytest.mark.parametrize("rate", [0.5, 12.0])
def test_a_turntable_gives_the_centripetal_term_from_the_first_sample(rate):
    stage = body_stage(rotation={0: (0, 0, 0), 2: (0, 0, np.degrees(2 * rate))})
    frames = Simulation(exact_imu(stage, position=(0.5, 0, 0), rotation=(0, 0, 90))).step(1)
    assert np.allclose(series(frames, "linear_acceleration"), (0, 0.5 * rate**2, G), rtol=1e-3, atol=1e-3)
    assert np.allclose(series(frames, "angular_velocity"), (0, 0, rate), atol=1e-4)


def test_a_lever_arm_feels_angular_acceleration():
    keys = {time: (0, 0, np.degrees(time**2 / 2)) for time in np.arange(101) / 50}
    frame = Simulation(exact_imu(body_stage(rotation=keys), position=(2, 0, 0))).step(1)[-1]
    assert np.allclose(frame["linear_acceleration"], (-2, 2, G), atol=0.01)


def test_free_fall_baked_at_24_fps_reads_zero():
    keys = {time: (0, 0, -G * time**2 / 2) for time in np.arange(49) / 24}
    frames = Simulation(exact_imu(body_stage(keys))).step(1.5)
    errors = np.abs(series(frames, "linear_acceleration")).max(1)
    assert errors[seconds(frames) > 0.1].max() < 0.005 * G
    assert errors.max() < 0.1 * G


@pytest.mark.parametrize(
    ("rate", "jitter", "smoothing", "tolerance"),
    [(10, 0, 0.1, 0.01), (10, 0.1, 0.1, 0.3), (10, 0.1, 0.2, 0.05), (30, 0.3, 0.1, 0.05), (100, 0.4, 0.1, 0.01)],
)
def test_poses_that_arrive_as_samples_give_no_spikes(rate, jitter, smoothing, tolerance):
    """The true acceleration is 1 m/s^2. Gaps longer than `smoothing` leave a ripple."""
    sim = Simulation(exact_imu(body_stage(), smoothing=smoothing))
    for time in (np.arange(1, 3 * rate) + np.random.default_rng(0).uniform(-jitter, jitter, 3 * rate - 1)) / rate:
        sim.set_pose(BODY, *circling(time), time_ns=round(time * 1e9))
    frames = sim.step(2.5)[50:]
    assert np.abs(series(frames, "linear_acceleration") - (0, 1, G)).max() < tolerance
    assert np.abs(series(frames, "angular_velocity") - (0, 0, 0.5)).max() < 1e-6


@pytest.mark.parametrize("rate", [0, 173])
def test_the_bytes_do_not_depend_on_the_step_or_on_when_poses_arrive(rate):
    def run(step, notice):
        stage = body_stage()
        stages.place(stage.GetPrimAtPath(BODY), scale=(1, 2, 1))
        sim, frames = Simulation(exact_imu(stage, (0.3, 0.1, 0), (10, 20, 30), rate=rate, accNoise=0.01)), []
        poses = [(tick * 20_000_000, *circling(tick / 50 + 3 * (tick >= 30), rate=5)) for tick in range(1, 80)]
        while sim.time_ns < 1.2e9:
            while poses and poses[0][0] < sim.time_ns + (step + notice) * 1e9:
                time_ns, *pose = poses.pop(0)
                sim.set_pose(BODY, *pose, time_ns=time_ns, teleport=time_ns == 600_000_000)
            frames += sim.step(step)
        return [(frame.end_ns, *(frame[name].tobytes() for name in frame.channels)) for frame in frames]

    whole = run(1.2, 1)
    assert len(whole) > 180
    assert run(0.005, 0.021) == whole
    assert run(0.12, 0.021) == whole


def test_a_posed_imu_delivers_late_and_an_animated_one_on_time():
    sim = Simulation(exact_imu(body_stage({0: (0, 0, 0), 9: (9, 0, 0)})))
    assert sim.step(0.5)[-1].end_ns == 500_000_000
    sim.set_pose(BODY, (0.5, 0, 0), UPRIGHT)
    frames = sim.step(0.5)
    assert (frames[0].end_ns, frames[-1].end_ns) == (504_000_000, 880_000_000)
    assert frames[0]["linear_acceleration"][0] < -5  # It was told to stop, whatever had been computed ahead.
    sim.reset()
    assert np.allclose(series(sim.step(0.6), "linear_acceleration"), (0, 0, G), atol=1e-6)


def test_a_teleport_is_no_acceleration():
    sim, frames = Simulation(exact_imu(body_stage(), position=(0.2, 0, 0))), []
    for tick in range(1, 61):
        later = 7 * (tick > 30)
        if tick == 31:
            sim.set_pose(BODY, *circling(0.6 + later), teleport=True)
        sim.set_pose(BODY, *circling(tick / 50 + later))
        frames += sim.step(0.02)
    assert np.abs(series(frames, "linear_acceleration") - (-0.05, 1, G)).max() < 0.05
    assert np.abs(series(frames, "angular_velocity") - (0, 0, 0.5)).max() < 1e-6


def test_a_loop_that_jumps_back_is_no_acceleration():
    stage = exact_imu(body_stage({0: (0, 0, 0), 1: (5, 0, 0)}))
    stage.SetEndTimeCode(1)
    stage.GetRootLayer().customLayerData = {"wpm:loop": True}
    assert np.allclose(series(Simulation(stage).step(2.5), "linear_acceleration"), (0, 0, G), atol=1e-3)


def test_a_few_keys_with_corners_integrate_back():
    positions = {0: (0, 0, 0), 0.5: (0, 0, 0), 3: (3, 0, 0), 6: (3, 4, 1)}
    rotations = {0: (0, 0, 0), 0.5: (0, 0, 0), 3: (10, 0, 90), 6: (0, -20, 45)}
    engine = Engine(load(exact_imu(body_stage(positions, rotations), position=(0.3, 0.2, 0.5))))
    assert drift(engine, SENSOR, 7) < 0.04


def test_ten_seconds_of_the_demo_drive_integrate_back_within_5_cm():
    engine = Engine(load(resource_path("demo", "demo.usda")))
    (imu,) = (sensor for sensor in engine.sensors.values() if sensor.kind.name == "imu")
    engine.select([imu.path])
    imu.commit(imu.prepare({"accNoise": 0, "gyroNoise": 0}))
    assert drift(engine, imu.path, 10) < 0.05


def test_far_from_the_origin_and_late_in_time():
    sim = Simulation(exact_imu(body_stage()))
    sim.reset(time=1_800_000_000)
    for tick in range(51):
        position, quaternion = circling(tick / 50)
        time_ns = sim.time_ns + tick * 20_000_000
        sim.set_pose(BODY, np.add(position, 5e6), quaternion, time_ns=time_ns, teleport=not tick)
    assert np.abs(series(sim.step(1), "linear_acceleration") - (0, 1, G)).max() < 0.05


def test_less_smoothing_passes_faster_motion():
    keys = {time: (0.001 * np.sin(2 * np.pi * 10 * time), 0, 0) for time in np.arange(501) / 500}
    sim = Simulation(exact_imu(body_stage(keys)))
    peak = 0.001 * (2 * np.pi * 10) ** 2
    assert series(sim.step(0.4), "linear_acceleration")[50:, 0].max() < 0.01 * peak
    sim.update(SENSOR, {"smoothing": 0.004})
    assert series(sim.step(0.4), "linear_acceleration")[:, 0].max() == pytest.approx(peak, rel=0.02)


def test_noise_is_white_has_the_authored_size_and_follows_the_seed():
    stage = body_stage()
    mount(stage, ImuConfig, gyroNoise=0.005)
    sim = Simulation(stage, seed=3)
    frames = sim.step(16)
    noise = np.hstack(
        [(series(frames, "linear_acceleration") - (0, 0, G)) / 0.02, series(frames, "angular_velocity") / 0.005]
    )
    assert np.abs(noise.mean(0)).max() < 0.06
    assert np.allclose(np.cov(np.hstack([noise[1:], noise[:-1]]).T), np.eye(12), atol=0.08)
    for seed, repeats in ((3, True), (4, False)):
        sim.reset(seed=seed)
        assert np.array_equal(sim.step(0.004)[0]["angular_velocity"], frames[0]["angular_velocity"]) == repeats


def test_an_uneven_rate_does_not_drift():
    sim = Simulation(exact_imu(body_stage(), rate=30))
    assert {len(sim.step(Fraction(1, 30))) for _ in range(90)} == {1}


def test_an_isaac_imu_runs_without_noise_at_its_period(caplog):
    stage = body_stage()
    prim = stages.place(stage.DefinePrim(SENSOR, "IsaacImuSensor"), rotation=(90, 0, 0))
    set_float(prim, "sensorPeriod", 1 / 60)
    prim.CreateAttribute("angularVelocityFilterWidth", Sdf.ValueTypeNames.Int).Set(5)
    stage.DefinePrim(f"{BODY}/Off", "IsaacImuSensor").CreateAttribute("enabled", Sdf.ValueTypeNames.Bool).Set(False)
    with caplog.at_level(logging.WARNING):
        frames = Simulation(stage).step(1)
    assert len(frames) == 60
    assert np.allclose(series(frames, "linear_acceleration"), (0, G, 0), atol=1e-9)
    assert "angularVelocityFilterWidth has no effect" in caplog.text
