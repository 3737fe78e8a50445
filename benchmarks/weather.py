"""What weather adds to a scan, in the CPU time of the whole process."""

import statistics
import time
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
_DETECTORS = {"default, two returns": {}, "snr, one return": {"detector": "snr", "maxReturns": 1}}
_PRESETS = "ouster_os1_128", "hesai_xt32"
_WARM_UPS = 2


def measure(bench: Bench) -> None:
    """Times a scan in each weather, with two presets and the town's lidar. The weathers take turns with none."""
    starts = {preset: partial(start_preset, bench, preset, ideal=False) for preset in _PRESETS}
    starts |= {name: partial(bench.lidar, bench.scene(), **changes) for name, changes in _DETECTORS.items()}
    for lidar, start in starts.items():
        with start() as plain, start() as exposed:
            clear = dict(exposed.config("weather"))
            samples: dict[str, list[float]] = {name: [] for name in ("none", *_WEATHERS)}
            for _ in range(_WARM_UPS + bench.repeats):
                for name, times_s in samples.items():
                    exposed.update("weather", clear | _WEATHERS.get(name, {}))
                    started_s = time.process_time()
                    (plain if name == "none" else exposed).step(0.1)
                    times_s.append(time.process_time() - started_s)
        medians = {name: statistics.median(times_s[_WARM_UPS:]) for name, times_s in samples.items()}
        for name, seconds in medians.items():
            report_time(f"{lidar}: {name}", seconds, f"{seconds / medians['none']:.2f} x none")
