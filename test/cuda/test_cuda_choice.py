"""Choosing among GPUs that Warp lists, but cannot all use."""

import copy
import gc
import logging

import pytest

from lidars import flash, ranges, scan, start
from stages import add_sheet, new_stage
from wpm_ros import ConfigError

PASCAL = 61
TOO_OLD = "cuda:0 (stand-in) has compute capability 6.1, and Warp needs 7.5 or newer"


def device_that_traces(name):
    """The device on which a Simulation that is given `name` measures a wall."""
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (5, 0, 0), base="concrete")
    with start(stage, flash(), name) as simulation:
        assert ranges(scan(simulation)) == pytest.approx([5])
        (frame,) = simulation.step(0.1, on_device=True)
        return frame["Coordinates"].device.alias


def logged(caplog):
    return [(record.levelname, record.message) for record in caplog.records]


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:0"])
def test_the_oldest_gpu_that_warp_supports_is_chosen_and_logged(stand_in, monkeypatch, caplog, name):
    monkeypatch.setattr(stand_in.device, "arch", 75)
    caplog.set_level(logging.INFO, "wpm_ros")
    assert device_that_traces(name) == "cuda:0"
    assert logged(caplog) == [("INFO", f"Tracing on cuda:0 (stand-in), for device {name}")]


def test_auto_passes_over_an_old_gpu_for_the_cpu(stand_in, monkeypatch, caplog):
    monkeypatch.setattr(stand_in.device, "arch", PASCAL)
    assert device_that_traces("auto") == "cpu"
    assert logged(caplog) == [("WARNING", f"Tracing on the CPU, because {TOO_OLD}")]


def test_auto_passes_over_an_old_gpu_for_a_newer_one(stand_in, monkeypatch, caplog):
    newer = copy.copy(stand_in.device)
    newer.alias = "cuda:1"
    monkeypatch.setattr(stand_in.device, "arch", PASCAL)
    monkeypatch.setattr(newer.runtime, "cuda_devices", [stand_in.device, newer])
    assert device_that_traces("auto") == "cuda:1"
    assert logged(caplog) == [("WARNING", f"Tracing on cuda:1 (stand-in), because {TOO_OLD}")]


def test_auto_passes_over_a_gpu_that_cannot_be_opened(stand_in, monkeypatch, caplog):
    gc.collect()  # Freeing an earlier test's array needs the context.
    monkeypatch.setattr(stand_in.device, "_context", None)
    monkeypatch.setattr(stand_in.device.runtime.core, "wp_cuda_device_get_primary_context", lambda ordinal: None)
    assert device_that_traces("auto") == "cpu"
    assert "because CUDA cannot open cuda:0 (stand-in)" in caplog.text


@pytest.mark.parametrize("name", ["cuda", "cuda:0"])
def test_asking_for_an_old_gpu_is_refused_with_the_reason(stand_in, monkeypatch, name):
    monkeypatch.setattr(stand_in.device, "arch", PASCAL)
    with pytest.raises(ConfigError) as refusal:
        device_that_traces(name)
    assert str(refusal.value) == f"device: {name!r} cannot be used, because {TOO_OLD}"


def test_asking_for_a_gpu_that_is_not_there_lists_the_devices(stand_in):
    with pytest.raises(ConfigError, match="this machine has cpu, cuda:0, not 'cuda:1'"):
        device_that_traces("cuda:1")
