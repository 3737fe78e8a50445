"""Any batch of parameters is applied whole and traces, or is refused with nothing changed."""

import gc
import itertools
import math
import os
import resource
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import every_kind

MEMORY_CAP_BYTES = 4 * 10**9
EXAMPLES = int(os.environ.get("WPM_EXAMPLES", "60"))

FLOATS = (0.0, 1.0, 0.5, 2.0, -1.0, 90.0, 1e-30, 1e30, 3e38, -3e38)
INTEGERS = (0, 1, 2, 3, 255, 256, 2**31 - 1, 2**32 - 1, -1)
NONSENSE = (math.nan, math.inf, -math.inf, 1e300, 2**64, "", "text", None, True, [], [[0], [1, 2]], [math.nan], {})


def elements(declared, current):
    if declared.choices:
        return st.sampled_from(declared.choices)
    if declared.usd_type.startswith("bool"):
        return st.booleans()
    if declared.usd_type.startswith(("string", "token", "asset")):
        return st.sampled_from(["", "/World/Box", "/World/Nothing", "not a path", "Valid"])
    if declared.usd_type.startswith(("int", "uint")):
        return st.sampled_from(INTEGERS)
    near = [number * factor for number in np.ravel(current).tolist()[:1] for factor in (0.5, 3)]
    return st.sampled_from([*near, *declared.bounds.values(), *FLOATS])


def values(declared, current):
    """Mostly of the right type and length, since only what is accepted reaches a kernel."""
    element = elements(declared, current)
    if isinstance(current, tuple):
        length = len(current) or 2
        element = st.lists(element, min_size=length, max_size=length) | st.lists(element, max_size=3)
    return st.integers(0, 9).flatmap(lambda roll: st.sampled_from(NONSENSE) if roll == 9 else element)


@pytest.fixture(scope="module")
def engine(device):
    engine = every_kind.load(device)
    yield engine
    engine.close()


def digest(frame):
    return [frame[name].tobytes() for name in frame.channels]


@pytest.mark.parametrize("path", every_kind.PATHS)
def test_a_replaced_model_is_freed_without_the_cycle_collector(engine, path):
    sensor = engine.sensors[path]
    original = sensor.model
    gc.disable()
    try:
        sensor.commit(type(original)(original.config, sensor.definition, engine.world))
        assert every_kind.next_frame(sensor)
        parts = [sensor.model, *vars(sensor.model).values()]
        shared = [id(part) for part in vars(original).values()]
        owned = [part for part in parts if type(part).__module__.startswith("wpm_ros") and id(part) not in shared]
        references = [weakref.ref(part) for part in owned if hasattr(part, "__weakref__")]
        del parts, owned
        sensor.commit(original)
        sensor.reset(0, 0)
        assert references and not [reference() for reference in references if reference() is not None]
    finally:
        gc.enable()


@pytest.mark.parametrize("path", every_kind.PATHS)
def test_any_batch_is_applied_whole_or_not_at_all(engine, path):
    sensor = engine.sensors[path]
    current, declared = sensor.values(), every_kind.declarations(sensor.config_type)
    before = digest(every_kind.next_frame(sensor))
    names = st.sampled_from([name for name, item in declared.items() if not item.read_only])
    edits = names.flatmap(lambda name: st.tuples(st.just(name), values(declared[name], current[name])))
    refusals = []

    @settings(max_examples=EXAMPLES, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
    @given(st.lists(edits, min_size=1, max_size=4).map(dict))
    def check(changes):
        refusals.append(every_kind.check_edit(sensor, changes))

    check()
    assert None in refusals and any(refusals)
    assert digest(every_kind.next_frame(sensor)) == before


def extreme_edits(sensor):
    """Each number alone at the ends of its type, and each pair of counts that are large only together."""
    current, counts = sensor.values(), []

    def filled(name, number):
        return {name: [number] * len(current[name]) if isinstance(current[name], tuple) else number}

    for name, declared in every_kind.declarations(sensor.config_type).items():
        if declared.usd_type.startswith(("int", "uint")):
            counts.append(name)
            yield from (filled(name, number) for number in (2**31 - 1, 2**32 - 1))
        elif declared.usd_type.startswith(("float", "double")):
            yield from (filled(name, number) for number in (1e-30, 3e38, -3e38))
    for first, second in itertools.combinations(counts, 2):
        if first.rpartition(".")[0] == second.rpartition(".")[0]:
            yield filled(first, 60_000) | filled(second, 60_000)


def try_extremes_under_a_memory_cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    tried = 0
    for path, sensor in every_kind.load("cpu").sensors.items():
        for changes in extreme_edits(sensor):
            tried += 1
            try:
                refusal = every_kind.check_edit(sensor, changes)
                assert "memory for" not in (refusal or ""), "was refused only when allocating failed"
            except Exception as error:
                print(f"FAILED {path} {changes}: {error!r}", flush=True)
    print(f"tried {tried}")


def test_extremes_are_refused_before_allocating_or_run_within_4_gb():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert [line for line in result.stdout.splitlines() if line.startswith("FAILED")] == []
    assert int(result.stdout.split("tried ")[1]) > 500


if __name__ == "__main__":
    try_extremes_under_a_memory_cap()
