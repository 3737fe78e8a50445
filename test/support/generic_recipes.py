"""Configurations of the generic model, and the steel room that most of them are traced in."""

import numpy as np

import stages
from wpm_ros import Simulation
from wpm_ros.generic import ContributionArrays
from wpm_ros.sensors.generic.config import GenericConfig

SENSOR = "/World/Sensor"
IDENTITY = (0, 0, 0, 1)
ORIGIN = (0, 0, 0)


def yaw(degrees):
    return (0, 0, np.sin(np.radians(degrees) / 2), np.cos(np.radians(degrees) / 2))


def free(*positions, orientations=None, **more):
    positions = positions or [ORIGIN]
    poses = {"positions": list(positions), "orientations": orientations or [IDENTITY] * len(positions)}
    return "free", {"numElementsPerPattern": [len(positions)], **poses, **more}


def along_y(*offsets):
    return free(*[(0, offset, 0) for offset in offsets])


def grid(mode, rows, row_span, columns, column_span, layout="rowMajor", **more):
    values = {"modes": mode, "layouts": layout, "numRows": rows, "numCols": columns}
    values |= {"startRowUnits": row_span[0], "endRowUnits": row_span[1]}
    values |= {"startColUnits": column_span[0], "endColUnits": column_span[1]}
    values |= {"positions": ORIGIN, "orientations": IDENTITY, **more}
    return "grid", {name: [value] for name, value in values.items()}


def gaussian(count=9, **more):
    values = {"numElements": count, "seeds": 7, "stdDevsHorizontal": 1, "stdDevsVertical": 0.5}
    values |= {"positions": ORIGIN, "orientations": IDENTITY, **more}
    return "gaussian", {name: [value] for name, value in values.items()}


def recipe(tx=None, rx=None, ray=None, mode="1to1", **more):
    """Each role is a pattern or a list of them. In `more`, `__` stands for a dot."""
    values = {"maxBounces": 1, "maxHitDistanceM": 100, "tx.rayPatternIndices": [0], "tx.mappingModes": [mode]}
    for role, patterns in (("tx", tx), ("rx", rx), ("ray", ray)):
        for family, arrays in patterns if isinstance(patterns, list) else [patterns or free()]:
            values.setdefault(f"{role}.patternTypes", []).append(family)
            for name, entries in arrays.items():
                values.setdefault(f"{family}Patterns.{role}.{name}", []).extend(entries)
    return values | {name.replace("__", "."): value for name, value in more.items()}


def one_group(*receivers):
    return {
        "tx.mappingModes": ["map"],
        "tx.mappingTargetRxGroups": [0],
        "txRxMappings.numRxGroupsPerPages": [1],
        "txRxMappings.numRxPerGroups": [len(receivers)],
        "txRxMappings.rxIndices": list(receivers),
    }


DEPTH_GRID = grid("SPHERICAL", 3, (-10, 10), 5, (-20, 20))
DEPTH = recipe(DEPTH_GRID, DEPTH_GRID)
BEAM = recipe(DEPTH_GRID, DEPTH_GRID, gaussian())
MULTISTATIC = recipe(
    along_y(-0.5, 0.5), along_y(-0.4, 0, 0.4), grid("SPHERICAL", 3, (-5, 5), 3, (-5, 5)), "nton", wavelengthNm=3.9e6
)
MECHANICAL = recipe(waveType="mechanical", wavelengthNm=6.7e6)
PAIR = grid("PLANAR", 1, (0, 0), 2, (-0.5, 0.5))
MIXED = recipe(
    [free(), PAIR, along_y(0.2)],
    [along_y(-1, 0, 1), PAIR],
    [free(), grid("SPHERICAL", 1, (0, 0), 3, (-5, 5)), gaussian()],
    tx__rayPatternIndices=[0, 1, 2],
    tx__mappingModes=["map"] * 3,
    tx__mappingTargetRxGroups=[1, 0, 1],
    txRxMappings__numRxGroupsPerPages=[2, 2],
    txRxMappings__numRxPerGroups=[3, 2, 1, 2],
    txRxMappings__rxIndices=[0, 1, 2, 2, 0, 1, 0, 1],
)


def room(base="steel", **labels):
    """Its inner faces are at x = +-11, y = +-12 and z = +-11."""
    stage = stages.new_stage()
    for axis, centre in enumerate((12, 13, 12)):
        for side, sign in (("Low", -1), ("High", 1)):
            unit = np.eye(3)[axis]
            stages.add_box(stage, f"/World/{side}{axis}", unit * sign * centre, 60 - 58 * unit, base, **labels)
    return stage


def wall(distance=10, base=None, **options):
    stage = stages.new_stage()
    stages.add_sheet(
        stage, "/World/Wall", distance if isinstance(distance, dict) else (distance, 0, 0), base=base, **options
    )
    return stage


def add_generic(stage, values, path=SENSOR, **pose):
    stages.add_sensor(stage, path, "OmniGeneralSensor", GenericConfig, values, **pose)
    return stage


def simulate(device, values, stage=None, **pose):
    return Simulation(add_generic(stage or room(), values, **pose), device=device)


def next_frame(simulation):
    (frame,) = simulation.step(0.1)
    return frame


def trace(device, values, stage=None, **pose):
    with simulate(device, values, stage, **pose) as simulation:
        return next_frame(simulation)


def shaped(device, values, stage=None, **pose):
    return ContributionArrays.from_frame(trace(device, values, stage, **pose))
