"""What weather adds to a scan or a frame: in the CPU time of the whole process, or on a GPU in real time."""

import statistics
import time
from contextlib import ExitStack
from functools import partial

from benchmarks.bench import Bench, report_time
from benchmarks.presets import start_preset

_WEATHERS = {
    "clear": {"air_temperature_c": 5},
    "fog, 40 m": {"visibility_m": 40},
    "rain, 25 mm/h": {"rain_mm_h": 25},
    "snow, 5 mm/h": {"snow_mm_h": 5},
    "wet ground": {"ground_wetness": 1},
    "rain on wet ground": {"rain_mm_h": 25, "ground_wetness": 1},
    "all at once": {"visibility_m": 40, "rain_mm_h": 25, "snow_mm_h": 5, "ground_wetness": 1},
}
_DETECTORS = {
    "default, two returns": {},
    "default, three returns": {"maxReturns": 3},
    "snr, one return": {"detector": "snr", "maxReturns": 1},
    "snr, two returns": {"detector": "snr"},
    "gaussianBeam": {"rayType": "gaussianBeam"},
}
_PRESETS = {"ouster_os1_128": {}, "hesai_xt32": {}, "camera": {"width": 640, "height": 480}}
_WARM_UPS = 2


def measure(bench: Bench) -> None:
    """Times a capture in each weather, with some presets and the town's lidar. The weathers take turns with none."""
    starts = {preset: partial(start_preset, bench, preset, **changes) for preset, changes in _PRESETS.items()}
    starts |= {name: partial(bench.lidar, **changes) for name, changes in _DETECTORS.items()}
    clock = time.perf_counter if bench.device.is_cuda else time.process_time
    for sensor, start in starts.items():
        with ExitStack() as stack:
            scenes = [bench.scene(), bench.scene(), bench.scene(dust_m=12), bench.scene(dust_m=0)]
            plain, exposed, beside, inside = (stack.enter_context(start(scene)) for scene in scenes)
            clear = dict(exposed.config("weather"))
            cases = {"none": (plain, {})} | {name: (exposed, weather) for name, weather in _WEATHERS.items()}
            cases |= {"a cloud ahead": (beside, {}), "inside a cloud": (inside, {})}
            cases["all, and a cloud ahead"] = beside, _WEATHERS["all at once"]
            samples: dict[str, list[float]] = {name: [] for name in cases}
            for _ in range(_WARM_UPS + bench.repeats):
                for name, (simulation, weather) in cases.items():
                    if simulation is not plain:
                        simulation.update("weather", clear | weather)
                    started_s = clock()
                    simulation.step(0.1)
                    samples[name].append(clock() - started_s)
        for name, times_s in samples.items():
            ratios = [time_s / none_s for time_s, none_s in zip(times_s, samples["none"], strict=True)]
            median_s, ratio = (statistics.median(values[_WARM_UPS:]) for values in (times_s, ratios))
            report_time(f"{sensor}: {name}", median_s, f"{ratio:.2f} x none")
