"""Following another node's clock."""

import pytest

import stages
from driver_kit import MS, add_fan, fan_scene, intercept_captures, linger, points, stamps_ms, status, tick
from stages import WALL_X, saved, wall_stage
from wpm_ros.ros.testing import DriverProcess

ORIGIN_MS = 1_700_000_000_000
RATES_HZ = (1, 2, 4, 5, 8, 10, 11, 12)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    stage = wall_stage(tmp_path_factory.mktemp("following") / "scene.usda")
    stages.add_xform(stage, "/World/Robot", {0: (0, 0, 0), 800: (8, 0, 0)})
    for rate in RATES_HZ:
        add_fan(stage, f"/World/Robot/At{rate}", frameRate=rate)
    with DriverProcess(saved(stage), use_sim_time=True, time_origin=ORIGIN_MS / 1000, max_lag=600) as driver:
        driver.wait_for(lambda: "waiting for /clock" in driver.log)
        yield driver


def play(driver, *scene_times_ms):
    """Sends ticks, and returns once the driver has seen the last."""
    for time_ms in scene_times_ms:
        tick(driver, (ORIGIN_MS + time_ms) * MS)
    status(driver, "/wpm", lambda report: report["scene_time_s"] == f"{scene_times_ms[-1] / 1000:.3f}")


def start_at(driver, time_ms, topic="/at10/points"):
    play(driver, 9_000_000, time_ms)
    return driver.subscribe(topic)


def expect(driver, clouds, scene_times_ms):
    driver.wait_for(lambda: len(clouds) >= len(scene_times_ms))
    linger(driver, 0.2)
    assert [stamp - ORIGIN_MS for stamp in stamps_ms(clouds)] == pytest.approx(list(scene_times_ms), abs=0.001)


def test_one_subscription_serves_every_node_and_no_clock_is_published(driver):
    driver.wait_for(lambda: driver.node.count_subscribers("/clock") == 1)
    assert {info.node_name for info in driver.node.get_publishers_info_by_topic("/clock")} <= {"_wpm_test"}
    with pytest.raises(RuntimeError, match="follows another node's clock"):
        driver.step(0.1)


def test_a_late_start_and_uneven_ticks_give_whole_scans_at_stage_time(driver):
    clouds = start_at(driver, 100_030)
    play(driver, 100_031, 100_199, 100_200, 100_200, 101_150)
    expect(driver, clouds, range(100_100, 101_100, 100))
    assert {len(points(cloud)) for cloud in clouds} == {5}
    assert points(clouds[0])["x"][0] == pytest.approx(WALL_X - 1.001, abs=1e-3)


def test_a_jump_back_restarts_the_schedule_and_a_jump_forward_gives_no_burst(driver):
    clouds = start_at(driver, 5000)
    play(driver, 5250)
    expect(driver, clouds, [5000, 5100])
    play(driver, 1000, 1100)
    expect(driver, clouds, [5000, 5100, 1000])
    play(driver, 601_100)
    play(driver, 601_200)
    expect(driver, clouds, [5000, 5100, 1000, 601_000, 601_100])


def test_a_long_tick_is_no_jump_once_max_clock_step_allows_it(driver):
    clouds = start_at(driver, 0, "/at1/points")
    driver.set("wpm", {"max_clock_step": 5})
    play(driver, 3000)
    driver.set("wpm", {"max_clock_step": 2})
    expect(driver, clouds, [0, 1000, 2000])


def test_eight_sensors_keep_their_rates_under_a_millisecond_clock(driver):
    start_at(driver, 0)
    clouds = {rate: driver.subscribe(f"/at{rate}/points") for rate in RATES_HZ}
    play(driver, *range(1, 2001))
    driver.wait_for(lambda: all(len(clouds[rate]) >= 2 * rate for rate in RATES_HZ))
    for rate in RATES_HZ:
        stamps = [stamp - ORIGIN_MS for stamp in stamps_ms(clouds[rate])]
        assert stamps == pytest.approx([1000 * index / rate for index in range(2 * rate)], abs=0.001)


def test_a_stuck_sensor_blocks_neither_parameters_nor_the_clock_and_its_drops_are_counted(
    wpm_driver, tmp_path, monkeypatch
):
    gate, stuck = tmp_path / "gate", tmp_path / "stuck"
    wait = f"pathlib.Path({str(stuck)!r}).touch(); time.sleep(0.01)"
    intercept_captures(monkeypatch, tmp_path, f"while pathlib.Path({str(gate)!r}).exists(): {wait}")
    driver = wpm_driver(fan_scene(tmp_path), clock="follow", time_origin=-1, max_lag=0.05)
    clouds = driver.subscribe("/lidar/points")
    gate.touch()
    try:
        tick(driver, ORIGIN_MS * MS)
        play(driver, 0, 100)
        driver.wait_for(stuck.exists)
        driver.set("lidar", {"intensityScale": 3})
        play(driver, 500)
        play(driver, 600)
        assert not clouds
    finally:
        gate.unlink()
    expect(driver, clouds, [0, 500])
    assert {len(points(cloud)) for cloud in clouds} == {5}
    assert status(driver, "/lidar")["dropped"] == "4"
    assert "lidar dropped 4 captures" in driver.log


def test_one_sensors_failure_is_reported_and_stops_no_other(wpm_driver, tmp_path, monkeypatch):
    intercept_captures(monkeypatch, tmp_path, "assert job.sensor.path != '/World/A' or job.capture.index != 1, 'boom'")
    driver = wpm_driver(fan_scene(tmp_path, "A", "B"))
    failing, healthy = driver.subscribe("/a/points"), driver.subscribe("/b/points")
    with pytest.raises(RuntimeError, match=r"step failed: /World/A: capture 1 failed: AssertionError\('boom'\)"):
        driver.step(0.3)
    assert (stamps_ms(failing), stamps_ms(healthy)) == ([0, 200], [0, 100, 200])
    assert status(driver, "/a", lambda report: report["published"] == "2")["failed"] == "1"
    assert "/World/A: capture 1 failed" in driver.log
