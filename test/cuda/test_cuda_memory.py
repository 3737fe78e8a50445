"""Running out of GPU memory is refused when a configuration is prepared, and never fails a later capture."""

import gc

import pytest

from lidars import LIDAR, add_lidar, as_bytes, ranges, scan, spinner, start
from stages import add_box, new_stage
from wpm_ros import ConfigError, SceneError, Simulation
from wpm_ros.core.resources import resource_path

FINE = {"rotPatternFiringResDeg": 0.01}


def room():
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), 10, "concrete")
    return stage


@pytest.fixture
def leave_free(stand_in, monkeypatch):
    """A function that leaves the GPU only so many more bytes."""
    gc.collect()
    return lambda size: monkeypatch.setattr(stand_in.memory, "limit_bytes", stand_in.memory.used_bytes + size)


def bytes_for_the_edit(memory):
    """How much more the GPU holds with the fine lidar than with the coarse one."""
    with start(room(), spinner(), "cuda") as simulation:
        scan(simulation)
        before = memory.used_bytes
        scan(simulation, **FINE)
        return memory.used_bytes - before


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.95])
def test_an_edit_that_does_not_fit_is_refused_and_the_old_one_runs_on(stand_in, leave_free, share):
    needed = bytes_for_the_edit(stand_in.memory)
    with start(room(), spinner(), "cuda") as simulation:
        before = scan(simulation)
        leave_free(share * needed)
        used = stand_in.memory.used_bytes

        with pytest.raises(
            ConfigError, match=r"not enough memory.*cuda:0 has no room for another [\d,]+ bytes"
        ) as held:
            simulation.update(LIDAR, FINE)

        assert stand_in.memory.used_bytes == used, f"{held.value!r} keeps what was allocated"
        assert simulation.config(LIDAR)["rotPatternFiringResDeg"] == 1
        assert as_bytes(scan(simulation)) == as_bytes(before)


def test_an_accepted_edit_runs_on_a_gpu_that_has_since_filled_up(leave_free):
    with start(room(), spinner(), "cuda") as simulation:
        simulation.update(LIDAR, FINE)
        leave_free(0)
        assert [frame["Counts"][0] for frame in simulation.step(0.5)] == [36_000] * 5


def test_no_sensor_of_the_demo_allocates_in_its_first_captures(stand_in):
    with Simulation(resource_path("demo", "demo.usda"), device="cuda") as simulation:
        allocations = stand_in.memory.allocation_count
        assert {frame.sensor for frame in simulation.step(1)} == set(simulation.sensors)
        assert stand_in.memory.allocation_count == allocations


def test_a_scene_that_does_not_fit_is_refused_with_a_way_out(leave_free):
    stage = room()
    add_lidar(stage, spinner())
    leave_free(100)
    with pytest.raises(SceneError, match=r"the scene does not fit: cuda:0 has no room.*device cpu"):
        Simulation(stage, device="cuda")


def test_later_bounces_get_scratch_only_once_a_mirror_is_spawned(stand_in):
    with start(room(), spinner(maxReturns=2, returnProcessingMode="waveform") | FINE, "cuda") as simulation:
        assert ranges(scan(simulation)).max() == pytest.approx(5 * 2**0.5, abs=0.01)
        matt_bytes = stand_in.memory.used_bytes
        simulation.spawn("mirror", "box", (2.5, 0, 0), size=(1, 0.1, 1), material="mirror")
        (frame,) = simulation.step(0.1)
        assert ranges(frame).max() == pytest.approx(2 + 7, abs=0.01), "the wall behind, in the mirror"
        assert stand_in.memory.used_bytes - matt_bytes > 400 * 36_000
