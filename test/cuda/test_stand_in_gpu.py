"""The stand-in GPU catches the mistakes that it is there for, and lets correct code through."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import warp as wp

import stand_in_gpu
from stand_in_gpu import faults

wp.set_module_options({"enable_backward": False})

pytestmark = pytest.mark.usefixtures("stand_in")


@wp.struct
class Holder:
    values: wp.array[int]


@wp.kernel
def add(values: wp.array[int], amount: int):
    values[wp.tid()] += amount


@wp.kernel
def add_one_inside(holder: Holder):
    holder.values[wp.tid()] += 1


@wp.kernel
def list_threads(count: wp.array[int], order: wp.array[int]):
    order[wp.atomic_add(count, 0, 1)] = wp.tid()


def zeros(count=4):
    return wp.zeros(count, int, device="cuda")


def pinned_zeros():
    return wp.zeros(4, int, device="cpu", pinned=True)


def the_fault():
    wp.synchronize_device("cuda")
    (fault,) = faults.take()
    return fault


def test_a_download_is_stale_until_the_host_waits():
    values, host = zeros(), pinned_zeros()
    wp.launch(add, 4, [values, 7], device="cuda")
    wp.copy(host, values)
    assert host.numpy().tolist() == [0] * 4
    wp.synchronize_device("cuda")
    assert host.numpy().tolist() == [7] * 4


def test_changing_an_upload_without_waiting_is_a_fault():
    values, host = zeros(), pinned_zeros()
    wp.copy(values, host)
    host.numpy()[0] = 1
    assert the_fault().startswith(
        "pinned memory changed before its copy to the device had run, at test_stand_in_gpu.py"
    )


def test_ordinary_memory_may_change_once_its_upload_is_queued():
    values, host = zeros(), wp.array([1, 2, 3, 4], int, device="cpu")
    wp.copy(values, host)
    host.zero_()
    assert values.numpy().tolist() == [1, 2, 3, 4]


def test_host_memory_given_to_a_kernel_is_a_fault():
    holder = Holder()
    holder.values = wp.zeros(4, int, device="cpu")
    wp.launch(add_one_inside, 4, [holder], device="cuda")
    assert the_fault().startswith("the kernel add_one_inside was given host memory or freed memory")


def test_replaying_a_graph_whose_array_was_freed_is_a_fault():
    values = zeros()
    with wp.ScopedCapture("cuda") as capture:
        wp.launch(add, 4, [values, 1], device="cuda")
    del values
    wp.capture_launch(capture.graph)
    assert the_fault().startswith("the kernel add was given host memory or freed memory")


def test_a_graph_replays_the_arguments_that_it_captured():
    values = zeros()
    launch = wp.launch(add, 4, [values, 1], device="cuda", record_cmd=True)
    with wp.ScopedCapture("cuda") as capture:
        launch.launch()
    launch.set_param_by_name("amount", 100)
    for _ in range(3):
        wp.capture_launch(capture.graph)
    assert values.numpy().tolist() == [3] * 4


def test_another_threads_work_in_a_graph_is_a_fault():
    values = zeros()
    with wp.ScopedCapture("cuda"), ThreadPoolExecutor() as other_thread:
        other_thread.submit(values.zero_).result()
    assert the_fault().startswith("another thread's work was captured into a graph")


@pytest.mark.parametrize(("allocate", "kind"), [(zeros, "device"), (pinned_zeros, "pinned")])
def test_allocating_during_a_capture_is_a_fault(allocate, kind):
    with wp.ScopedCapture("cuda"):
        allocate()
    assert the_fault().startswith(f"{kind} memory was allocated during the capture of a graph")


def test_memory_that_was_never_written_is_garbage():
    assert np.isnan(wp.empty(4, float, device="cuda").numpy()).all()


def test_zeroing_part_of_an_array_leaves_the_rest():
    values = wp.full(10_000, 5, int, device="cuda")
    values[3:9_000].zero_()
    assert values.numpy().tolist() == [5] * 3 + [0] * 8_997 + [5] * 1_000


@pytest.mark.parametrize("count", [64, 1000])
def test_each_thread_runs_once_and_out_of_order(count):
    order = zeros(count)
    wp.launch(list_threads, count, [zeros(1), order], device="cuda")
    threads = order.numpy().tolist()
    assert threads != sorted(threads) == list(range(count))


def test_memory_runs_out_at_the_limit_and_comes_back_when_freed(stand_in, monkeypatch):
    monkeypatch.setattr(stand_in.memory, "limit_bytes", stand_in.memory.used_bytes + 4000)
    held = zeros(1000)
    with pytest.raises(RuntimeError, match="Failed to allocate 4000 bytes on device 'cuda:0'"):
        zeros(1000)
    del held
    assert not zeros(1000).numpy().any()


def test_the_host_cannot_read_device_memory():
    values = zeros()
    wp.synchronize_device("cuda")
    # Linux checks the address that a system call is given, so this shows the protection without a crash.
    with Path("/dev/zero").open("rb", buffering=0) as source, pytest.raises(OSError, match="Bad address"):
        source.readinto((ctypes.c_char * 4).from_address(values.ptr))


def test_a_fault_fails_the_test_in_which_it_happens_and_no_other(tmp_path):
    (tmp_path / "test_three.py").write_text(
        "import pytest, warp as wp\n"
        "@pytest.mark.parametrize('device', ['cpu', 'cuda'])\n"
        "@pytest.mark.parametrize('value', [0, 1, 0])\n"
        "def test_upload(device, value):\n"
        "    host = wp.zeros(1, int, device='cpu', pinned=True)\n"
        "    wp.copy(wp.zeros(1, int, device=device), host)\n"
        "    host.numpy()[0] = value\n"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(stand_in_gpu.__file__).parents[1])}
    command = [sys.executable, "-m", "pytest", "-p", "stand_in_gpu.plugin", "-q"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert "FAILED test_three.py::test_upload[1-cuda]" in result.stdout
    assert "1 failed, 2 passed, 3 deselected" in result.stdout
